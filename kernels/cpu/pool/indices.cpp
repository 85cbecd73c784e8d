// Max pooling of images that also tells where each maximum is.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/pool/pixel_loops.h>
#include <opsmith/kernels/cpu/pool/pixels.h>
#include <opsmith/kernels/cpu/pool/windows.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>

namespace opsmith::cpu {
namespace {

/// About how many windows a task takes, counting each channel, so that its buffers stay in the
/// cache.
constexpr int64_t kTaskWindows = 8192;

/// A task takes a band of rows: of all channels where they are neighbours, and otherwise of a few.
template <class T>
void pool_in(const Tensor& values, const Tensor& indices, const Tensor& input,
             const PoolGeometry& geometry) {
  using Place = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const Pixels inputs(input);
  const Pixels largest(values);
  const Pixels places(indices);
  const WindowSpans spans(geometry);
  const Scalar lowest = lowest_value(input.dtype());
  const WindowAxis& height = geometry.axes()[1];
  const WindowAxis& width = geometry.axes()[2];
  const int64_t tile_channels = input.stride(1) == 1 ? input.size(1) : kTileChannels;
  const int64_t band_rows = divide_up(kTaskWindows, tile_channels * width.output);
  const int64_t tiles = divide_up(input.size(1), tile_channels);
  const int64_t bands = divide_up(height.output, band_rows);

  parallel_for(input.size(0) * tiles * bands, 2, [&](int64_t begin, int64_t end) {
    RowBuffer<T> of_input;
    RowBuffer<T> of_largest;
    RowBuffer<Place> of_places;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / bands / tiles;
      const int64_t first = task / bands % tiles * tile_channels;
      const int64_t channels = std::min(tile_channels, input.size(1) - first);
      const IndexRange rows =
          IndexRange{0, height.output}.from(task % bands * band_rows, band_rows);
      const IndexRange reach = geometry.reach(1, rows);

      WindowTile<void> tile{nullptr, nullptr, channels, geometry.axes(), reach.begin * width.input};
      tile.input = of_input.read(inputs.from(image, first).at(tile.first_pixel, 0),
                                 reach.size() * width.input, channels);
      tile.axes[1].output = rows.size();
      WindowSpans::Lists band = spans.lists();
      band[1] += rows.begin;

      const auto write = [&](auto& buffer, const Pixels& pixels, const auto& produce) {
        buffer.write(pixels.to(image, first).at(rows.begin * width.output, 0),
                     rows.size() * width.output, channels, produce);
      };
      write(of_largest, largest, [&](T* to) {
        write(of_places, places,
              [&](Place* chosen) { find_maxima(dtype_of<T>, to, chosen, tile, band, lowest); });
      });
    }
  });
}

}  // namespace

void max_pool2d_with_indices(const Tensor& values, const Tensor& indices, const Tensor& self,
                             IntList kernel_size, IntList stride, IntList padding, IntList dilation,
                             bool ceil_mode) {
  const PoolGeometry geometry(self.sizes(), 2, {kernel_size, stride, padding, dilation, ceil_mode});
  const bool needs_wide_places = self.size(-2) * self.size(-1) > INT32_MAX;
  auto pool =
      self.dtype() == DType::Float64 || needs_wide_places ? pool_in<double> : pool_in<float>;
  if (!is_floating(self.dtype())) pool = pool_in<int64_t>;
  pool(as_volumes(values, 2), as_volumes(indices, 2), as_volumes(self, 2), geometry);
}

}  // namespace opsmith::cpu
