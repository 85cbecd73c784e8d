// The CPU kernels of the pooling ops.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/pool/bytes.h>
#include <opsmith/kernels/cpu/pool/windows.h>

namespace opsmith::cpu {
namespace {

void pool(const Tensor& out, const Tensor& self, const PoolGeometry& geometry, const WindowOp& op) {
  const Tensor results = as_volumes(out, geometry.spatial_dims());
  const Tensor input = as_volumes(self, geometry.spatial_dims());
  if (op.fold == Fold::Maximum && has_pixels_of_bytes(results, input)) {
    return fold_largest_bytes(results, input, geometry);
  }
  fold_windows(results, input, geometry, op);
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
