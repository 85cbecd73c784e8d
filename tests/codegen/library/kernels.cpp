// The hand-written functions of ops.yaml beside this file.
#include <features/kernels.h>
#include <opsmith/ops.h>

namespace os = opsmith;

os::TensorSpecs<2> features::infer::two_like(const os::Tensor& x) {
  if (x.dim() != 1) throw os::ValueError("x must have 1 dimension, but has ", x.dim());
  return {os::TensorSpec{x.sizes(), x.dtype()}, os::TensorSpec{x.sizes(), x.dtype()}};
}

void features::cpu::shift(const os::Tensor& up, const os::Tensor& down, const os::Tensor& x,
                          const os::Tensor& calls, int64_t by) {
  // Writing first shows whether `x` was kept apart from a `calls` that overlaps it.
  os::add_(calls, 1);
  os::add_out(up, x, by);
  os::sub_out(down, x, by);
}

void features::cpu::iota(const os::Tensor& out) {
  auto* values = out.mutable_data<float>();
  for (int64_t i = 0; i < out.numel(); ++i) {
    values[i] = static_cast<float>(i);
  }
}

std::vector<os::Tensor> features::any_backend::halves(const os::Tensor& x) {
  const int64_t middle = x.size(0) / 2;
  return {os::slice(x, 0, 0, middle), os::slice(x, 0, middle)};
}
