#include <first/kernels.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/parallel.h>
#include <opsmith/infer/checks.h>
#include <opsmith/ops.h>

using opsmith::Tensor;

opsmith::TensorSpec first::infer::shift_shape(const Tensor& x, int64_t by) {
  opsmith::infer::check_rank("x", x, 1);
  if (by > x.numel()) throw opsmith::ValueError("by is ", by, ", but x is ", x.sizes());
  return {x.sizes(), x.dtype()};
}

void first::cpu::shift(const Tensor& out, const Tensor& x, int64_t by) {
  const float* from = x.data<float>();
  auto* to = out.mutable_data<float>();
  opsmith::parallel_for(x.numel(), 1024, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      to[i] = i >= by && i - by < x.numel() ? from[(i - by) * x.stride(0)] : 0;
    }
  });
}

void first::cpu::count_up(const Tensor& out, double start) {
  auto* to = out.mutable_data<float>();
  for (int64_t i = 0; i < out.numel(); ++i) {
    to[i] = static_cast<float>(start + static_cast<double>(i));
  }
}

Tensor first::any_backend::first_row(const Tensor& self) {
  return opsmith::make_view(self, self.sizes().drop_first(1), self.strides().drop_first(1));
}

int64_t first::any_backend::count_given(opsmith::TensorList others, opsmith::OptionalTensor extra,
                                        opsmith::IntList sizes) {
  return static_cast<int64_t>(others.size() + sizes.size()) + (extra ? 1 : 0);
}
