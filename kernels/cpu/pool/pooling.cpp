// The CPU kernels of the pooling ops.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/pool/windows.h>

namespace opsmith::cpu {
namespace {

void pool(const Tensor& out, const Tensor& self, const PoolGeometry& geometry, const WindowOp& op) {
  const size_t spatial_dims = geometry.spatial_dims();
  fold_windows(as_volumes(out, spatial_dims), as_volumes(self, spatial_dims), geometry, op);
}

}  // namespace

void max_pool(const Tensor& out, const Tensor& self, int64_t spatial_dims, IntList kernel_size,
              IntList stride, IntList padding, IntList dilation, bool ceil_mode) {
  const PoolGeometry geometry(self.sizes(), spatial_dims,
                              {kernel_size, stride, padding, dilation, ceil_mode});
  pool(out, self, geometry, {.fold = Fold::Maximum, .neutral = lowest_value(self.dtype())});
}

void avg_pool(const Tensor& out, const Tensor& self, int64_t spatial_dims, IntList kernel_size,
              IntList stride, IntList padding, IntList dilation, bool ceil_mode,
              bool count_include_pad, std::optional<int64_t> divisor_override) {
  const PoolGeometry geometry(self.sizes(), spatial_dims,
                              {kernel_size, stride, padding, dilation, ceil_mode});
  pool(out, self, geometry,
       {.fold = Fold::Mean,
        .divisor = divisor_override.value_or(0),
        .counts_padding = count_include_pad});
}

void avg_pool(const Tensor& out, const Tensor& self, int64_t spatial_dims, IntList kernel_size,
              IntList stride, IntList padding, IntList dilation, bool ceil_mode,
              bool count_include_pad) {
  avg_pool(out, self, spatial_dims, kernel_size, stride, padding, dilation, ceil_mode,
           count_include_pad, std::nullopt);
}

void adaptive_avg_pool(const Tensor& out, int64_t spatial_dims, const Tensor& self,
                       IntList output_size) {
  pool(out, self, PoolGeometry::adaptive(self.sizes(), spatial_dims, output_size),
       {.fold = Fold::Mean});
}

}  // namespace opsmith::cpu
