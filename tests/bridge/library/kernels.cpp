// The hand-written functions of ops.yaml beside this file.
#include <kinds/kernels.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/ops.h>

namespace os = opsmith;

os::TensorSpec kinds::infer::tile(const os::Tensor& x, int64_t times) {
  os::Dims sizes = x.sizes();
  sizes.insert(0, times);
  return {sizes, x.dtype()};
}

void kinds::cpu::tile(const os::Tensor& out, const os::Tensor& x, int64_t /*times*/) {
  out.copy_(x);
}

void kinds::cpu::accumulate(const os::Tensor& total, const os::Tensor& x, const os::Tensor& count) {
  total.copy_(total * total + x);
  count.copy_(count + 1);
}

void kinds::cpu::store(const os::Tensor& target, const os::Tensor& x) { target.copy_(x); }

std::tuple<os::Tensor, os::Tensor> kinds::any_backend::product_and_sum(const os::Tensor& a,
                                                                       const os::Tensor& b) {
  return {os::mm(a, b), os::sum(a * a)};
}

os::Tensor kinds::any_backend::diagonal(const os::Tensor& x) {
  return os::make_view(x, {x.size(0)}, {x.stride(0) + x.stride(1)});
}

int64_t kinds::any_backend::address(const os::Tensor& x) {
  return reinterpret_cast<intptr_t>(x.data());
}

void kinds::cpu::own_address(const os::Tensor& out) {
  *out.mutable_data<int64_t>() = reinterpret_cast<intptr_t>(out.data());
}

os::Tensor kinds::any_backend::hidden_jitter(const os::Tensor& x) {
  return x + os::randn(x.sizes(), x.dtype(), x.device());
}
