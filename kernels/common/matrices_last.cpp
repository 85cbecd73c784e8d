#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/common/matrices_last.h>

#include <utility>

namespace opsmith::inline kernel_detail {

Tensor with_matrices_last(const Tensor& self, IntList dim) {
  int64_t shorter = wrap_dim(dim[0], self.dim());
  int64_t longer = wrap_dim(dim[1], self.dim());
  if (self.size(shorter) > self.size(longer)) std::swap(shorter, longer);

  Dims sizes;
  Dims strides;
  const auto take = [&](int64_t index) {
    sizes.push_back(self.size(index));
    strides.push_back(self.stride(index));
  };
  for (int64_t index = 0; index < self.dim(); ++index) {
    if (index != shorter && index != longer) take(index);
  }
  take(shorter);
  take(longer);
  return make_view(self, sizes, strides);
}

}  // namespace opsmith::inline kernel_detail
