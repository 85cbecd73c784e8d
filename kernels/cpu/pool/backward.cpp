// The gradients of pooling. The forward saves no indices, so each maximum is found again.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/pool/pixel_loops.h>
#include <opsmith/kernels/cpu/pool/pixels.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

/// Without an `input`, the windows are means.
void spread(const Tensor& out, const Tensor& grad, OptionalTensor input,
            const PoolGeometry& geometry, int64_t divisor = 0, bool counts_padding = false) {
  if (grad.numel() == 0) return cpu::fill(out, 0);
  const Tensor volumes = as_volumes(out, geometry.spatial_dims());
  const Pixels results(volumes);
  const Pixels grads(as_volumes(grad, geometry.spatial_dims()));
  const Pixels inputs(input ? as_volumes(*input, geometry.spatial_dims()) : volumes);
  const WindowSpans spans(geometry);
  const int64_t tiles = divide_up(volumes.size(1), kTileChannels);

  visit_computed(out.dtype(), [&]<class T>(std::type_identity<T>) {
    const auto loops = WindowBackwardLoops<T>::best();
    const auto run = [&](int64_t begin, int64_t end) {
      RowBuffer<T> of_grad;
      RowBuffer<T> of_input;
      RowBuffer<T> of_result;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t image = task / tiles;
        const int64_t first = task % tiles * kTileChannels;
        const int64_t channels = std::min(kTileChannels, volumes.size(1) - first);
        const WindowTile<T> tile{
            of_grad.read(grads.from(image, first), grads.count(), channels),
            input ? of_input.read(inputs.from(image, first), inputs.count(), channels) : nullptr,
            channels, geometry.axes()};
        of_result.write(results.to(image, first), results.count(), channels, [&](T* to) {
          std::fill_n(to, results.count() * channels, T{0});
          if (input) return loops.spread_maxima(to, tile, spans.lists());
          loops.spread_means(to, tile, spans.lists(), divisor, counts_padding);
        });
      }
    };
    parallel_for(volumes.size(0) * tiles, grain_for(results.count() * kTileChannels), run);
  });
}

}  // namespace

void max_pool_backward(const Tensor& out, const Tensor& grad, const Tensor& self,
                       int64_t spatial_dims, IntList kernel_size, IntList stride, IntList padding,
                       IntList dilation, bool ceil_mode) {
  spread(
      out, grad, self,
      PoolGeometry(out.sizes(), spatial_dims, {kernel_size, stride, padding, dilation, ceil_mode}));
}

void avg_pool_backward(const Tensor& out, const Tensor& grad, IntList size, int64_t spatial_dims,
                       IntList kernel_size, IntList stride, IntList padding, IntList dilation,
                       bool ceil_mode, bool count_include_pad,
                       std::optional<int64_t> divisor_override) {
  spread(out, grad, {},
         PoolGeometry(size, spatial_dims, {kernel_size, stride, padding, dilation, ceil_mode}),
         divisor_override.value_or(0), count_include_pad);
}

void adaptive_avg_pool_backward(const Tensor& out, const Tensor& grad) {
  spread(out, grad, {}, PoolGeometry::adaptive(out.sizes(), 2, grad.sizes().last(2)));
}

}  // namespace opsmith::cpu
