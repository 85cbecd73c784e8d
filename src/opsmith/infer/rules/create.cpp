// Shape rules of the factories. Allocation checks the sizes.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>

namespace opsmith::infer {

TensorSpec full(IntList size, Scalar fill_value, std::optional<DType> dtype) {
  const DType natural = fill_value.is_floating() ? DType::Float32 : fill_value.dtype();
  const DType result = dtype.value_or(natural);
  check_fits("fill_value", fill_value, result);
  return {size, result};
}

TensorSpec random(IntList size, std::optional<DType> dtype) {
  return {size, dtype.value_or(DType::Float32)};
}

void fill(const Tensor& self, Scalar value) { check_fits("value", value, self.dtype()); }

}  // namespace opsmith::infer
