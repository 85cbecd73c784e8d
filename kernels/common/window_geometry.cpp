#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/common/window_geometry.h>

namespace opsmith::inline kernel_detail {

Dims spatial_setting(const char* name, IntList values, size_t spatial_dims, int64_t lowest) {
  if (values.size() != 1 && values.size() != spatial_dims) {
    const std::string counts =
        spatial_dims == 1 ? "1 value" : detail::concat("1 or ", spatial_dims, " values");
    throw ValueError(name, " must have ", counts, ", but is ", values);
  }
  for (const int64_t value : values) {
    if (value < lowest) throw ValueError(name, " must be at least ", lowest, ", but is ", values);
    if (value > INT32_MAX) throw ValueError(name, " must be below 2^31, but is ", values);
  }
  return values.size() == 1 ? Dims::filled(spatial_dims, values[0]) : Dims(values);
}

int64_t checked_length(int64_t size, int64_t count, int64_t step) {
  constexpr int64_t kLongest = int64_t{1} << 61;  // so that a sum of a few still fits
  int64_t length = 0;
  if (__builtin_mul_overflow(count, step, &length) ||
      __builtin_add_overflow(length, size, &length) || length > kLongest) {
    throw ValueError("the windows span too many elements: ", size, " + ", count, " * ", step);
  }
  return length;
}

bool has_channels_last_order(const Tensor& tensor) {
  if (tensor.dim() < 4 || tensor.numel() == 0 || tensor.stride(1) <= 0) return false;
  // Each dimension must step over all that lie inside it.
  int64_t covered = 0;
  const auto encloses = [&](int64_t dim) {
    return tensor.stride(dim) >= covered &&
           !__builtin_mul_overflow(tensor.stride(dim), tensor.size(dim), &covered);
  };
  if (!encloses(1)) return false;
  for (int64_t dim = tensor.dim() - 1; dim > 1; --dim) {
    if (!encloses(dim)) return false;
  }
  const bool is_one_element_each = covered == tensor.stride(1);
  return !is_one_element_each && encloses(0);
}

Tensor as_volumes(const Tensor& tensor, size_t spatial_dims) {
  Dims sizes = tensor.sizes();
  Dims strides = tensor.strides();
  const auto insert = [&](size_t dim) {
    sizes.insert(dim, 1);
    strides.insert(dim, 0);
  };
  if (sizes.size() == spatial_dims + 1) insert(0);
  while (sizes.size() < 2 + kMaxSpatialDims) {
    insert(2);
  }
  // The stride of a dimension of size 1 may be anything, and must not overflow a product.
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == 1) strides[dim] = 1;
  }
  return make_view(tensor, sizes, strides);
}

}  // namespace opsmith::inline kernel_detail
