// opsmith's side of the C++ calls.
#include <nothing/ops.h>
#include <opsmith/opsmith.h>

#include <optional>

#include "worker.h"

namespace {

using opsmith::Tensor;

struct Opsmith {
  using Tensor = opsmith::Tensor;

  static Tensor from_array(const bench::Array& array) {
    return opsmith::tensor<float>(array.values, array.sizes);
  }

  static bench::Array to_array(const Tensor& tensor) {
    return {std::string(to_string(tensor.dtype())),
            {tensor.sizes().begin(), tensor.sizes().end()},
            tensor.to_vector<float>()};
  }

  struct Autocast {
    explicit Autocast(bool enabled) {
      if (enabled) region.emplace(opsmith::DType::BFloat16);
    }

    std::optional<opsmith::Autocast> region;
  };
};

}  // namespace

int main() {
  opsmith::set_num_threads(1);
  nothing::register_ops();
  const opsmith::Op& noop = opsmith::find_op("nothing::noop");

  bench::Worker<Opsmith> worker;
  worker.define("noop(a)", [](const Tensor& a, const Tensor&) { nothing::noop(a); });
  worker.define("boxed_noop(a)", [&](const Tensor& a, const Tensor&) { opsmith::call(noop, {a}); });
  worker.define("add(a, b)", [](const Tensor& a, const Tensor& b) { return opsmith::add(a, b); });
  worker.define("exp(a)", [](const Tensor& a, const Tensor&) { return opsmith::exp(a); });
  worker.define("sum(a)", [](const Tensor& a, const Tensor&) { return opsmith::sum(a); });
  worker.define("softmax(a, 1)",
                [](const Tensor& a, const Tensor&) { return opsmith::softmax(a, 1); });
  worker.define("mm(a, b)", [](const Tensor& a, const Tensor& b) { return opsmith::mm(a, b); });
  return worker.serve();
}
