// Max pooling that also tells where each maximum is.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/pool/pixel_loops.h>
#include <opsmith/kernels/cpu/pool/pixels.h>
#include <opsmith/kernels/cpu/pool/windows.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>

namespace opsmith::cpu {
namespace {

template <class T>
void pool_in(const Tensor& values, const Tensor& indices, const Tensor& input,
             const PoolGeometry& geometry) {
  using Place = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const Pixels inputs(input);
  const Pixels largest(values);
  const Pixels places(indices);
  const WindowSpans spans(geometry);
  const Scalar lowest = lowest_value(input.dtype());
  const int64_t tiles = divide_up(input.size(1), kTileChannels);

  const auto run = [&](int64_t begin, int64_t end) {
    RowBuffer<T> of_input;
    RowBuffer<T> of_largest;
    RowBuffer<Place> of_places;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / tiles;
      const int64_t first = task % tiles * kTileChannels;
      const int64_t channels = std::min(kTileChannels, input.size(1) - first);
      const WindowTile<void> tile{
          nullptr, of_input.read(inputs.from(image, first), inputs.count(), channels), channels,
          geometry.axes()};
      of_largest.write(largest.to(image, first), largest.count(), channels, [&](T* to) {
        of_places.write(places.to(image, first), places.count(), channels, [&](Place* chosen) {
          find_maxima(dtype_of<T>, to, chosen, tile, spans.lists(), lowest);
        });
      });
    }
  };
  parallel_for(input.size(0) * tiles, grain_for(inputs.count() * kTileChannels), run);
}

}  // namespace

void max_pool_with_indices(const Tensor& values, const Tensor& indices, const Tensor& self,
                           int64_t spatial_dims, IntList kernel_size, IntList stride,
                           IntList padding, IntList dilation, bool ceil_mode) {
  const PoolGeometry geometry(self.sizes(), spatial_dims,
                              {kernel_size, stride, padding, dilation, ceil_mode});
  const bool needs_wide_places = checked_numel(self.sizes().last(spatial_dims)) > INT32_MAX;
  auto pool =
      self.dtype() == DType::Float64 || needs_wide_places ? pool_in<double> : pool_in<float>;
  if (!is_floating(self.dtype())) pool = pool_in<int64_t>;
  pool(as_volumes(values, spatial_dims), as_volumes(indices, spatial_dims),
       as_volumes(self, spatial_dims), geometry);
}

}  // namespace opsmith::cpu
