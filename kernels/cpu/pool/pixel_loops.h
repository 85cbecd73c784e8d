// The vector loops that find maxima, and those of the gradients of pooling and of depthwise
// filters. They take a few channels of one image as packed pixels, so that vectors run along the
// channels.
#pragma once

#include <opsmith/kernels/common/pool_geometry.h>

#include <vector>

namespace opsmith::cpu {

/// How many channels are transposed at once. No vector has more lanes.
inline constexpr int64_t kTileChannels = 16;

template <class T>
struct WindowTile {
  const T* grad;   // a pixel for each window, or null if none is read
  const T* input;  // null for a mean
  int64_t channels;
  WindowAxes axes;
  int64_t first_pixel = 0;  // that at `input`; only `find_maxima` takes less than a whole image
};

/// The span of every window along each axis.
class WindowSpans {
 public:
  using Lists = std::array<const WindowSpan*, kMaxSpatialDims>;

  explicit WindowSpans(const PoolGeometry& geometry);

  Lists lists() const { return {spans_[0].data(), spans_[1].data(), spans_[2].data()}; }

 private:
  std::vector<WindowSpan> spans_[kMaxSpatialDims];
};

/// Writes each window's first largest element or last NaN, and the number of its pixel as an
/// integer of the same width. An empty window gives `lowest` and -1. `dtype` is float32, float64 or
/// int64.
void find_maxima(DType dtype, void* largest, void* places, const WindowTile<void>& tile,
                 const WindowSpans::Lists& spans, Scalar lowest);

template <class T>
struct WindowBackwardLoops {
  /// The loops of this machine.
  static WindowBackwardLoops best();

  /// These two add to the pixels of `out`. A mean divides by `divisor`, or if that is 0 by the
  /// window's size.
  void (*spread_maxima)(T* out, const WindowTile<T>& tile, const WindowSpans::Lists& spans);
  void (*spread_means)(T* out, const WindowTile<T>& tile, const WindowSpans::Lists& spans,
                       int64_t divisor, bool counts_padding);

  /// Writes a pixel for each tap: the sum of what the tap reads, times the windows' gradients.
  void (*correlate)(T* taps, const WindowTile<T>& tile);
};

}  // namespace opsmith::cpu
