// The shape rule of running sums and products. As in PyTorch, their results are contiguous.
#include <opsmith/kernels.h>

namespace opsmith::infer {

TensorSpec scan(const Tensor& self, int64_t dim, std::optional<DType> dtype) {
  wrap_dim(dim, self.dim());
  if (dtype == DType::Bool) throw TypeError("dtype must be ", kNumericDTypes, ", but is bool");
  return {self.sizes(), dtype.value_or(is_floating(self.dtype()) ? self.dtype() : DType::Int64)};
}

}  // namespace opsmith::infer
