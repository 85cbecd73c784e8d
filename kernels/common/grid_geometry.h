// How grid_sampler reads its input, for shape rules and for every back end.
#pragma once

#include <opsmith/kernels/common/window_geometry.h>

namespace opsmith::inline kernel_detail {

// Both have PyTorch's numbers.
enum class GridInterpolation : uint8_t { Linear, Nearest, Cubic };
enum class GridPadding : uint8_t { Zeros, Border, Reflection };

/// The parameter of Keys' cubic convolution, as PyTorch and OpenCV choose it.
inline constexpr double kCubicSharpness = -0.75;

/// Along one dimension, a coordinate `g` of the grid lies at `centre + scale * g` in the input.
struct GridAxis {
  int64_t size;
  int64_t stride;  // in pixels
  double centre;
  double scale;  // the mirrors of a reflection are this far from the centre
};

struct OPSMITH_API GridGeometry {
  static constexpr int kMaxTaps = 4;
  static constexpr int kMaxCorners = 16;

  /// Throws unless a grid of these sizes can sample such an input.
  GridGeometry(IntList input, IntList grid, int64_t interpolation_mode, int64_t padding_mode,
               bool align_corners);

  GridInterpolation interpolation;
  GridPadding padding;
  int dims;
  int taps;     // the pixels that a point reads along one axis
  int corners;  // and along all
  int64_t images;
  int64_t channels;
  int64_t pixels;                       // of one image
  int64_t points;                       // of one grid
  GridAxis axes[kMaxSpatialDims] = {};  // width first, as in the grid
};

}  // namespace opsmith::inline kernel_detail
