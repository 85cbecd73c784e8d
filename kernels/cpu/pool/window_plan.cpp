#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/pool/window_plan.h>

namespace opsmith::cpu {
namespace {

// About how much input a tile reads, unless one window is larger. A copy stays in the L2 cache.
constexpr int64_t kColumnTileElements = 16384;
constexpr int64_t kChannelTileElements = 32768;

constexpr int64_t kMostChannels = 512;
constexpr int64_t kMostTransposedChannels = 64;

/// Tiles have several rows, as those at their edges are read twice.
constexpr int64_t kLeastTileRows = 4;

/// About the share of their speed that the loops keep if their tiles must be transposed.
constexpr double kTransposedSpeed = 0.6;

/// A thread is worth waking for this many taps.
constexpr int64_t kTapsPerThread = 8 * kParallelGrain;

/// Whether the padding and the gaps between windows are small enough to be worth walking over.
bool is_compact(const WindowAxis& axis) {
  const int64_t extent = axis.index(axis.output - 1, axis.kernel - 1) - axis.index(0, 0);
  // The few windows of a transposed convolution's phase may all lie far from the input.
  return axis.stride <= 8 && std::max(extent, std::abs(axis.padding)) <= 2 * axis.input + 64;
}

template <class T>
bool are_finite(const void* values, int64_t count) {
  const auto* first = static_cast<const T*>(values);
  return std::count_if(first, first + count, [](T x) { return x - x != 0; }) == 0;
}

/// The size of the fewest equal parts of `whole` that are at most `size`, in multiples of `unit`.
int64_t evened(int64_t size, int64_t whole, int64_t unit) {
  const int64_t parts = divide_up(whole, std::max(size / unit, int64_t{1}) * unit);
  return std::min(whole, divide_up(divide_up(whole, parts), unit) * unit);
}

/// The input that `windows` neighbouring windows reach, at the most.
int64_t reach(const WindowAxis& axis, int64_t windows) {
  return std::clamp<int64_t>(axis.index(windows - 1, axis.kernel - 1) + axis.padding + 1, 1,
                             std::max<int64_t>(axis.input, 1));
}

}  // namespace

int64_t window_size(const PoolGeometry& geometry) {
  int64_t size = 1;
  for (const WindowAxis& axis : geometry.axes()) {
    size *= std::clamp<int64_t>(axis.input, 1, axis.kernel);
  }
  return size;
}

WindowPlan::WindowPlan(const Tensor& out, const Tensor& input, DType dtype,
                       const PoolGeometry& geometry, const WindowOp& op)
    : geometry_(geometry),
      op_(op),
      loops_(window_loops(op.fold, dtype, window_dtype(op.fold, dtype, geometry))),
      sizes_{out.size(1), out.size(2), out.size(3), out.size(4)},
      lanes_(choose_lanes(input)),
      stack_shape_(choose_stack_shape()),
      tiles_(out.size(0)) {
  const bool along_channels = lanes_ == Lanes::Channels;
  buffers_out_ = out.dtype() != loops_.element_dtype || out.stride(along_channels ? 1 : 4) != 1;

  tile_sizes_ = along_channels ? choose_tile_along_channels(input) : choose_tile_along_columns();
  tile_order_ = input.stride(1) == 1 ? BoxSizes{0, 3, 2, 1} : BoxSizes{3, 2, 1, 0};
  for (size_t dim = 0; dim < sizes_.size(); ++dim) {
    // Too few channels for a vector join the tile before them.
    const int64_t spare = dim == 0 && along_channels ? loops_.vector_lanes - 1 : 0;
    tile_counts_[dim] = divide_up(std::max<int64_t>(sizes_[dim] - spare, 1), tile_sizes_[dim]);
    tiles_ *= tile_counts_[dim];
  }
}

Lanes WindowPlan::choose_lanes(const Tensor& input) const {
  const auto& [depth, height, width] = geometry_.axes();
  if (geometry_.is_adaptive() || !is_compact(width)) return Lanes::Channels;

  const auto speed = [&](int64_t count, int64_t overhead, bool is_dense) {
    const int64_t cost = divide_up(count, loops_.vector_lanes) * loops_.vector_lanes + overhead;
    return (is_dense ? 1 : kTransposedSpeed) * static_cast<double>(count) /
           static_cast<double>(cost);
  };
  // The ends of a padded row cost about as much as half a vector of it.
  if (speed(width.output, loops_.vector_lanes / 2, input.stride(4) == 1 && width.stride <= 2) <=
      speed(channels(), 0, input.stride(1) == 1)) {
    return Lanes::Channels;
  }

  // Along columns the padding is multiplied, which only a finite weight leaves without effect.
  if (op_.fold != Fold::WeightedSum) return Lanes::Columns;
  const int64_t count = depth.kernel * height.kernel * width.kernel * channels();
  const auto check = loops_.total_dtype == DType::Float32 ? are_finite<float> : are_finite<double>;
  return check(op_.weights, count) ? Lanes::Columns : Lanes::Channels;
}

std::optional<size_t> WindowPlan::choose_stack_shape() const {
  const WindowAxis& height = geometry_.axes()[1];
  if (loops_.along(lanes_).stacks[0] == nullptr || height.output < 3 || !is_compact(height)) {
    return std::nullopt;
  }
  for (size_t index = 0;; ++index) {
    const auto [taps, stride] = kStackShapes[index];
    const bool fits = height.kernel % taps == 0 && height.stride == stride;
    if (taps == 1 || (fits && height.output >= 3 * height.dilation)) return index;
  }
}

int64_t WindowPlan::choose_rows(int64_t fitting) const {
  const WindowAxis& height = geometry_.axes()[1];
  if (!stack_shape_) return evened(std::max(fitting, kLeastTileRows), height.output, 1);
  return evened(fitting, height.output, kStackRows * stack_spacing());
}

BoxSizes WindowPlan::choose_tile_along_channels(const Tensor& input) const {
  const auto& [depth, height, width] = geometry_.axes();
  int64_t most = std::min(kMostChannels, kChannelTileElements / window_size(geometry_));
  if (buffers_out_ || !can_read(input.dtype(), input.stride(1))) {
    most = std::min(most, kMostTransposedChannels);
  }
  const int64_t tile_channels = evened(most, channels(), loops_.vector_lanes);

  const int64_t windows =
      kChannelTileElements / tile_channels / depth.kernel / height.stride / width.stride;
  const int64_t rows = choose_rows(windows / width.output);
  return {tile_channels, 1, rows, evened(2 * windows / rows, width.output, 1)};
}

BoxSizes WindowPlan::choose_tile_along_columns() const {
  const auto& [depth, height, width] = geometry_.axes();
  const int64_t plane_elements = kColumnTileElements / reach(depth, 1);
  const int64_t row_elements = reach(width, width.output) + loops_.vector_lanes;
  const int64_t rows = choose_rows(plane_elements / row_elements / height.stride);
  const int64_t fitting = plane_elements / reach(height, rows);
  // No tile is narrower than its windows, or most of what it copied would be copied again.
  const int64_t columns = evened(std::max(2 * fitting, reach(width, 1)) / width.stride,
                                 width.output, 4 * loops_.vector_lanes);
  return {evened(fitting / row_elements, channels(), 1), 1, rows, columns};
}

WindowPlan::Tile WindowPlan::tile(int64_t index) const {
  Tile tile{};
  for (const size_t dim : tile_order_) {
    const int64_t part = index % tile_counts_[dim];
    index /= tile_counts_[dim];
    const int64_t first = part * tile_sizes_[dim];
    const bool is_last = part == tile_counts_[dim] - 1;
    tile.outputs[dim] = {first, is_last ? sizes_[dim] : first + tile_sizes_[dim]};
    tile.inputs[dim] = dim == 0 ? tile.outputs[dim] : geometry_.reach(dim - 1, tile.outputs[dim]);
  }
  tile.image = index;
  return tile;
}

int64_t WindowPlan::grain() const {
  const int64_t outputs = tile_sizes_[0] * tile_sizes_[2] * tile_sizes_[3];
  return kTapsPerThread / outputs / window_size(geometry_) + 1;
}

}  // namespace opsmith::cpu
