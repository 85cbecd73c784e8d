// The vector loops of weighted resampling and of grid_sampler, on packed float32 or float64.
#pragma once

#include <opsmith/kernels/common/grid_geometry.h>

namespace opsmith::cpu {

/// An integer as wide as `T`, so that vectors of both have as many lanes.
template <class T>
using LaneIndex = std::conditional_t<sizeof(T) == sizeof(int32_t), int32_t, int64_t>;

/// A sparse matrix by rows. Place `p` sums the taps from `starts[p]` up to `starts[p + 1]`.
template <class T>
struct TapRows {
  const int64_t* starts;
  const int64_t* sources;
  const T* weights;
};

/// The same for a vector of places at a time, of which the last overlaps the one before it. Each of
/// a vector's terms loads a window of the source, and gives each lane one element of it.
template <class T>
struct TapShuffles {
  const int64_t* starts;
  const int64_t* windows;
  const LaneIndex<T>* picks;  // a vector for each term
  const T* weights;           // likewise, with 0 for a lane that takes nothing
  int64_t read_length;
  int64_t written_length;
};

/// The rows that share the loads of a TapShuffles.
inline constexpr int64_t kShuffledRows = 4;

/// The points of a grid that are sampled together.
inline constexpr int64_t kBlockPoints = 128;

/// The loops over a pixel's channels take at least this many at a time.
inline constexpr int64_t kChannelStep = 4;

/// Asks `locate` for the weights of the samples, and not for their derivatives along an axis.
inline constexpr int kNoSlope = -1;

/// What a block of points reads. The entries past `count` are valid too, up to a whole vector.
template <class T>
struct PointBlock {
  alignas(64) T coordinates[kMaxSpatialDims][kBlockPoints] = {};
  alignas(64) T weights[GridGeometry::kMaxCorners][kBlockPoints];
  alignas(64) LaneIndex<T> pixels[GridGeometry::kMaxCorners][kBlockPoints];  // -1 for the zeros
  int64_t count = 0;
  int corners = 0;
};

template <class T>
struct ResampleLoops {
  /// The loops of this machine.
  static ResampleLoops best();

  int64_t lanes;

  /// Writes these places, each a pixel of at least `lanes` elements. `from` starts at `first`.
  void (*mix_pixels)(T* to, const T* from, int64_t first, const TapRows<T>& taps, IndexRange places,
                     int64_t pixel);
  void (*mix_lanes)(T* to, const T* from, const TapShuffles<T>& taps, int64_t rows);

  /// Finds the pixels and weights of a block from its coordinates.
  void (*locate)(PointBlock<T>& block, const GridGeometry& geometry, int slope_axis);

  /// Locates a block and samples a planar image. It writes whole vectors, in a row for each
  /// channel.
  void (*sample_planes)(T* to, int64_t to_stride, const T* image, PointBlock<T>& block,
                        const GridGeometry& geometry, int slope_axis);

  /// These two sample a channels-last image, and write a pixel for each point. For the first, a
  /// pixel of zeros lies before the image, and it may read and write up to kChannelStep too far.
  /// The second needs at least `lanes` channels.
  void (*sample_short_pixels)(T* to, const T* image, const PointBlock<T>& block, int64_t channels);
  void (*sample_long_pixels)(T* to, const T* image, const T* zeros, const PointBlock<T>& block,
                             int64_t channels);

  /// The transpose, which adds to `image`. `channels` is a multiple of kChannelStep.
  void (*spread_pixels)(double* image, const double* grads, const PointBlock<T>& block,
                        int64_t channels);
};

}  // namespace opsmith::cpu
