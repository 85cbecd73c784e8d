// libtorch's side of the C++ calls.
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/add.h>
#include <ATen/ops/exp.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/softmax.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/tensor.h>
#include <c10/core/InferenceMode.h>
#include <torch/library.h>

#include "worker.h"

namespace {

using at::Tensor;

struct Libtorch {
  using Tensor = at::Tensor;

  static Tensor from_array(const bench::Array& array) {
    return at::tensor(at::ArrayRef<float>(array.values)).view(array.sizes).clone();
  }

  static bench::Array to_array(const Tensor& tensor) {
    const Tensor dense = tensor.to(at::kFloat).contiguous();
    const float* values = dense.const_data_ptr<float>();
    return {std::string(c10::getDtypeNames(tensor.scalar_type()).first),
            tensor.sizes().vec(),
            {values, values + dense.numel()}};
  }

  /// All that at::autocast::set_autocast_enabled does, whose header brings in every op. The CPU's
  /// low type is bfloat16 unless set.
  struct Autocast {
    explicit Autocast(bool enabled) { enable(enabled); }
    ~Autocast() { enable(false); }

    static void enable(bool enabled) {
      c10::impl::tls_set_dispatch_key_excluded(c10::DispatchKey::AutocastCPU, !enabled);
    }
  };
};

void do_nothing(const Tensor& /*self*/) {}

}  // namespace

TORCH_LIBRARY(nothing, library) {
  library.def("noop(Tensor self) -> ()");
  library.impl("noop", c10::DispatchKey::CPU, TORCH_FN(do_nothing));
}

int main() {
  // libtorch at its fastest: no autograd, no version counters, and no look-up by name.
  const c10::InferenceMode inference;
  at::set_num_threads(1);
  const auto boxed = c10::Dispatcher::singleton().findSchemaOrThrow("nothing::noop", "");
  const auto typed = boxed.typed<void(const Tensor&)>();
  torch::jit::Stack stack;

  bench::Worker<Libtorch> worker;
  worker.define("noop(a)", [&](const Tensor& a, const Tensor&) { typed.call(a); });
  worker.define("boxed_noop(a)", [&](const Tensor& a, const Tensor&) {
    stack.emplace_back(a);  // the call pops it, so the stack is allocated only once
    boxed.callBoxed(stack);
  });
  worker.define("add(a, b)", [](const Tensor& a, const Tensor& b) { return at::add(a, b); });
  worker.define("exp(a)", [](const Tensor& a, const Tensor&) { return at::exp(a); });
  worker.define("sum(a)", [](const Tensor& a, const Tensor&) { return at::sum(a); });
  worker.define("softmax(a, 1)", [](const Tensor& a, const Tensor&) { return at::softmax(a, 1); });
  worker.define("mm(a, b)", [](const Tensor& a, const Tensor& b) { return at::mm(a, b); });
  return worker.serve();
}
