// Cuts the outputs into tiles, and passes through buffers what the loops cannot reach in place.
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/parallel.h>
#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/pool/window_loops.h>

namespace opsmith::cpu {
namespace {

/// The error of a float32 sum grows with its length.
constexpr int64_t kLongestFloat32Sum = 256;

/// About how much input a tile reads, unless one window is larger. It stays in the L2 cache.
constexpr int64_t kTileElements = 32768;

/// Tiles have several rows, as those at their edges are read twice.
constexpr int64_t kLeastTileRows = 4;

/// The floats in the widest vector.
constexpr int64_t kVectorLanes = 16;

/// A row must be this wide to make up for the windows at its ends, which are taken one by one.
constexpr int64_t kWideRow = 40;

using BoxSizes = std::array<int64_t, 1 + kMaxSpatialDims>;

int64_t window_size(const PoolGeometry& geometry) {
  int64_t size = 1;
  for (const WindowAxis& axis : geometry.axes()) {
    size *= std::min(axis.kernel, axis.input);
  }
  return size;
}

Lanes choose_lanes(const Tensor& input, const PoolGeometry& geometry) {
  const WindowAxis& width = geometry.axes()[2];
  if (geometry.is_adaptive() || width.stride > 2) return Lanes::Channels;
  const bool has_wide_rows = input.stride(1) != 1 && width.output >= kWideRow;
  return has_wide_rows || input.size(1) < kVectorLanes ? Lanes::Columns : Lanes::Channels;
}

BoxSizes choose_tile(const Tensor& input, const PoolGeometry& geometry, Lanes lanes) {
  const auto& [depth, height, width] = geometry.axes();
  int64_t channels = 1;
  if (lanes == Lanes::Channels) {
    const int64_t most = (input.stride(1) == 1 ? 32 : 4) * kVectorLanes;
    const int64_t fitting = kTileElements / window_size(geometry) / kVectorLanes * kVectorLanes;
    channels = std::min(input.size(1), std::clamp(fitting, kVectorLanes, most));
  }
  const int64_t windows = kTileElements / channels / depth.kernel / height.stride / width.stride;
  const int64_t least_rows = std::min(kLeastTileRows, height.output);
  const int64_t columns = std::clamp<int64_t>(windows / least_rows, 1, width.output);
  const int64_t rows = std::clamp<int64_t>(windows / columns, 1, height.output);
  const auto evened = [](int64_t size, int64_t whole) {
    return divide_up(whole, divide_up(whole, size));
  };
  return {channels, 1, evened(rows, height.output), evened(columns, width.output)};
}

/// The part `box` of one image of `tensor`, whose first element is at `data`.
template <class Void>
BoxView<Void> view_of(Void* data, const Tensor& tensor, int64_t image, const Box& box) {
  BoxView<Void> view{data, tensor.dtype(), box, {}};
  int64_t offset = image * tensor.strides()[0];
  for (size_t dim = 0; dim < box.size(); ++dim) {
    view.strides[dim] = tensor.strides()[1 + dim];
    if (box[dim].size() > 0) offset += box[dim].begin * view.strides[dim];
  }
  view.data = Strided<Void>{data, view.dtype}.advanced(offset).data;
  return view;
}

/// Room for `box` in `memory`, which grows as needed.
BoxView<void> buffer_for(const Box& box, DType dtype, Lanes lanes, Tensor& memory) {
  BoxView<void> view{nullptr, dtype, box, {}};
  int64_t size = 1;
  for (const size_t dim : lanes == Lanes::Channels ? BoxSizes{0, 3, 2, 1} : BoxSizes{3, 2, 1, 0}) {
    view.strides[dim] = size;
    size *= box[dim].size();
  }
  if (!memory.defined() || memory.numel() < size) memory = allocate({size}, dtype);
  view.data = memory.mutable_data();
  return view;
}

template <class Void>
void copy_box(const BoxView<void>& to, const BoxView<Void>& from) {
  const auto& [channels, depth, height, width] = to.box;
  const bool rows_adjoin = to.strides[2] == width.size() * to.strides[3] &&
                           from.strides[2] == width.size() * from.strides[3];
  const int64_t columns = rows_adjoin ? height.size() * width.size() : width.size();
  const int64_t lines = rows_adjoin ? 1 : height.size();
  if (columns == 0) return;

  // A matrix has a row for each channel, or for each line of a single channel.
  const bool by_channel = channels.size() > 1;
  const size_t row_dim = by_channel ? 0 : 2;
  const Target target{to.data, to.dtype, to.strides[3], to.strides[row_dim]};
  const Source source{from.data, from.dtype, from.strides[3], from.strides[row_dim]};
  for (int64_t z = 0; z < depth.size(); ++z) {
    for (int64_t y = 0; y < (by_channel ? lines : 1); ++y) {
      convert(target.advanced(z * to.strides[1] + y * to.strides[2]),
              source.advanced(z * from.strides[1] + y * from.strides[2]), columns,
              by_channel ? channels.size() : lines);
    }
  }
}

}  // namespace

DType window_dtype(Fold fold, DType dtype, const PoolGeometry& geometry) {
  if (!is_floating(dtype)) return DType::Int64;
  const bool is_long_sum = fold != Fold::Maximum && window_size(geometry) > kLongestFloat32Sum;
  return is_long_sum ? DType::Float64 : promote_types(dtype, DType::Float32);
}

void fold_windows(const Tensor& out, const Tensor& input, const PoolGeometry& geometry,
                  const WindowOp& op) {
  const DType dtype = window_dtype(op.fold, input.dtype(), geometry);
  const Lanes lanes = choose_lanes(input, geometry);
  const auto needs_buffer = [&](const Tensor& tensor) {
    return tensor.dtype() != dtype || tensor.stride(lanes == Lanes::Channels ? 1 : 4) != 1;
  };

  const IntList sizes = out.sizes().drop_first(1);
  const BoxSizes tile_sizes = choose_tile(input, geometry, lanes);
  BoxSizes counts;
  int64_t tiles = out.size(0);
  int64_t tile_outputs = 1;
  for (size_t dim = 0; dim < counts.size(); ++dim) {
    counts[dim] = divide_up(sizes[dim], tile_sizes[dim]);
    tiles *= counts[dim];
    tile_outputs *= tile_sizes[dim];
  }

  void* const out_data = out.mutable_data();
  const int64_t grain = 4 * kParallelGrain / tile_outputs / window_size(geometry) + 1;
  parallel_for(tiles, grain, [&](int64_t begin, int64_t end) {
    Tensor input_memory;
    Tensor out_memory;
    for (int64_t index = begin; index < end; ++index) {
      Box outputs;
      Box inputs;
      int64_t image = index;
      for (size_t dim = counts.size(); dim-- > 0; image /= counts[dim]) {
        const int64_t first = image % counts[dim] * tile_sizes[dim];
        outputs[dim] = {first, std::min(first + tile_sizes[dim], sizes[dim])};
        inputs[dim] = dim == 0 ? outputs[dim] : geometry.reach(dim - 1, outputs[dim]);
      }

      const BoxView<void> target = view_of(out_data, out, image, outputs);
      WindowTile tile{target, view_of(input.data(), input, image, inputs), lanes};
      if (needs_buffer(input)) {
        const BoxView<void> buffer = buffer_for(inputs, dtype, lanes, input_memory);
        copy_box(buffer, tile.input);
        tile.input = {buffer.data, dtype, inputs, buffer.strides};
      }
      if (needs_buffer(out)) tile.out = buffer_for(outputs, dtype, lanes, out_memory);
      fold_tile(tile, geometry, op, sizes[0]);
      if (needs_buffer(out)) copy_box(target, tile.out);
    }
  });
}

}  // namespace opsmith::cpu
