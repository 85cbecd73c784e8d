// Shape rules of the pooling ops.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/pool_geometry.h>

namespace opsmith::infer {
namespace {

TensorSpec pooled(const Tensor& self, const PoolGeometry& geometry) {
  TensorSpec result{geometry.output_sizes(), self.dtype()};
  if (geometry.is_batched() && has_channels_last_order(self)) {
    checked_numel(result.sizes);
    result.strides = dense_strides(result.sizes, MemoryFormat::ChannelsLast);
  }
  return result;
}

}  // namespace

TensorSpec max_pool(int64_t spatial_dims, const Tensor& self, IntList kernel_size, IntList stride,
                    IntList padding, IntList dilation, bool ceil_mode) {
  return pooled(self, PoolGeometry(self.sizes(), spatial_dims,
                                   {kernel_size, stride, padding, dilation, ceil_mode}));
}

TensorSpec avg_pool(int64_t spatial_dims, const Tensor& self, IntList kernel_size, IntList stride,
                    IntList padding, bool ceil_mode) {
  return max_pool(spatial_dims, self, kernel_size, stride, padding, {1}, ceil_mode);
}

TensorSpec avg_pool(int64_t spatial_dims, const Tensor& self, IntList kernel_size, IntList stride,
                    IntList padding, bool ceil_mode, std::optional<int64_t> divisor_override) {
  if (divisor_override == 0) throw ValueError("divisor_override must not be 0");
  return avg_pool(spatial_dims, self, kernel_size, stride, padding, ceil_mode);
}

TensorSpec adaptive_avg_pool(int64_t spatial_dims, const Tensor& self, IntList output_size) {
  return pooled(self, PoolGeometry::adaptive(self.sizes(), spatial_dims, output_size));
}

}  // namespace opsmith::infer
