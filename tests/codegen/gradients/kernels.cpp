// The hand-written functions of ops.yaml beside this file.
#include <opsmith/core/make_tensor.h>
#include <opsmith/ops.h>
#include <slopes/kernels.h>

#include <algorithm>

namespace os = opsmith;

void slopes::cpu::product(const os::Tensor& out, const os::Tensor& x, const os::Tensor& y,
                          const os::Tensor& z) {
  os::mul_out(out, x * y, z);
}

void slopes::cpu::store(const os::Tensor& target, const os::Tensor& x) { target.copy_(x); }

os::Tensor slopes::any_backend::diagonal(const os::Tensor& x) {
  return os::make_view(x, {std::min(x.size(0), x.size(1))}, {x.stride(0) + x.stride(1)});
}

os::Tensor slopes::any_backend::first_doubled(const os::Tensor& x) {
  return os::full({}, 2 * os::select(x, 0, 0).item<double>(), x.dtype());
}
