// Shape rules of the pooling ops.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/pool_geometry.h>

namespace opsmith::infer {
namespace {

TensorSpec pooled(const Tensor& self, const PoolGeometry& geometry) {
  const Dims& sizes = geometry.output_sizes();
  return {sizes, self.dtype(), geometry.strides_like(self, sizes)};
}

size_t checked_spatial_dims(int64_t count) {
  if (count < 1 || count > 3) throw ValueError("spatial_dims must be 1, 2 or 3, but is ", count);
  return count;
}

/// The gradient of an input of `size`, which is channels-last if `model` is.
TensorSpec unpooled(const Tensor& grad, IntList size, const PoolGeometry& geometry,
                    const Tensor& model) {
  check_sizes("grad", grad, geometry.output_sizes());
  return {size, grad.dtype(), geometry.strides_like(model, size)};
}

}  // namespace

TensorSpec pool(const Tensor& self, int64_t spatial_dims, IntList kernel_size, IntList stride,
                IntList padding, IntList dilation, bool ceil_mode) {
  return pooled(self, PoolGeometry(self.sizes(), checked_spatial_dims(spatial_dims),
                                   {kernel_size, stride, padding, dilation, ceil_mode}));
}

TensorSpecs<2> max_pool2d_with_indices(const Tensor& self, IntList kernel_size, IntList stride,
                                       IntList padding, IntList dilation, bool ceil_mode) {
  const TensorSpec values = pool(self, 2, kernel_size, stride, padding, dilation, ceil_mode);
  return {values, TensorSpec{values.sizes, DType::Int64, values.strides}};
}

TensorSpec adaptive_avg_pool(int64_t spatial_dims, const Tensor& self, IntList output_size) {
  return pooled(self, PoolGeometry::adaptive(self.sizes(), spatial_dims, output_size));
}

TensorSpec max_pool_backward(const Tensor& grad, const Tensor& self, int64_t spatial_dims,
                             IntList kernel_size, IntList stride, IntList padding, IntList dilation,
                             bool ceil_mode) {
  check_same_dtype("grad", grad, "self", self);
  const PoolGeometry geometry(self.sizes(), checked_spatial_dims(spatial_dims),
                              {kernel_size, stride, padding, dilation, ceil_mode});
  return unpooled(grad, self.sizes(), geometry, self);
}

TensorSpec avg_pool_backward(const Tensor& grad, IntList size, int64_t spatial_dims,
                             IntList kernel_size, IntList stride, IntList padding, IntList dilation,
                             bool ceil_mode) {
  const PoolGeometry geometry(size, checked_spatial_dims(spatial_dims),
                              {kernel_size, stride, padding, dilation, ceil_mode});
  return unpooled(grad, size, geometry, grad);
}

TensorSpec adaptive_avg_pool_backward(const Tensor& grad, IntList size) {
  check_rank("grad", grad, 3, 4);
  return unpooled(grad, size, PoolGeometry::adaptive(size, 2, grad.sizes().last(2)), grad);
}

}  // namespace opsmith::infer
