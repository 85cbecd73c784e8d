// The vector loops that fold windows.
#pragma once

#include <opsmith/kernels/cpu/pool/windows.h>

namespace opsmith::cpu {

/// Ranges of channels, depth, height and width in one image.
using Box = std::array<IndexRange, 1 + kMaxSpatialDims>;

/// The elements of a box. `data` is the first of them.
template <class Void>
struct BoxView {
  Void* data;
  DType dtype;
  Box box;
  std::array<int64_t, 1 + kMaxSpatialDims> strides;
};

/// The direction in which vectors run. Both views of a tile are dense in it.
enum class Lanes : uint8_t {
  Channels,
  Columns,  // of one channel, whose windows are regular and 1 or 2 columns apart
};

/// Some outputs, and all the input that their windows reach. Both are of `window_dtype`.
struct WindowTile {
  BoxView<void> out;
  BoxView<const void> input;
  Lanes lanes;
};

/// `channels` counts those of the whole input.
void fold_tile(const WindowTile& tile, const PoolGeometry& geometry, const WindowOp& op,
               int64_t channels);

}  // namespace opsmith::cpu
