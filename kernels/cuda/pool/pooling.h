// A pooling op over sequences, images or volumes, and the two methods for it.
#pragma once

#include <opsmith/kernels/common/pool_geometry.h>

namespace opsmith::cuda {

enum class Fold : uint8_t { Maximum, Mean };

/// The dimensions of `as_volumes`.
enum VolumeDim : uint8_t { kBatch, kChannels, kDepth, kHeight, kWidth };

struct PoolOp {
  Fold fold;

  /// What a Mean divides by: `divisor`, or if that is 0 the window's size.
  int64_t divisor = 0;
  bool counts_padding = false;
};

struct Pooling {
  Tensor out;  // both as volumes
  Tensor input;
  const PoolGeometry& geometry;
  PoolOp op;

  /// Whether neighbouring threads should take neighbouring channels, and not columns.
  bool is_channels_last;

  const WindowAxis& axis(VolumeDim dim) const { return geometry.axes()[dim - kDepth]; }

  /// The most taps that a window has inside the input.
  int64_t taps(VolumeDim dim) const { return std::min(axis(dim).kernel, axis(dim).input); }
  int64_t taps_in_plane() const { return taps(kHeight) * taps(kWidth); }
  int64_t taps() const { return taps(kDepth) * taps_in_plane(); }
};

/// `out` has the dtype of `self`.
void pool(const Tensor& out, const Tensor& self, const PoolGeometry& geometry, PoolOp op);

/// How many channels a thread of `pool_small_windows` takes where they are not adjacent.
inline constexpr int kSpreadChannels = 4;

/// A thread folds one window of several channels, in float32. The dtype is floating and narrower
/// than 64 bits, and `has_32_bit_planes` holds.
void pool_small_windows(const Pooling& pooling);

/// Whether 32 bits can number the results, and do all arithmetic within one channel of one image.
bool has_32_bit_planes(const Pooling& pooling);

/// A team of threads, or several, folds one window. This takes any dtype and any sizes.
void pool_large_windows(const Pooling& pooling);

}  // namespace opsmith::cuda
