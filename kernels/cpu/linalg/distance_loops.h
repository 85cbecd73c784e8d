// The vector loops of cdist and pdist.
#pragma once

#include <opsmith/core/dtype.h>

namespace opsmith::cpu {

/// The distances from some points (the rows) to some others (the columns), in the making. The
/// buffers are packed, hold float32 or float64, and are padded to these multiples.
struct DistanceTile {
  static constexpr int64_t kRowMultiple = 4;
  static constexpr int64_t kColumnMultiple = 16;

  DType dtype;
  double p;
  int64_t rows;
  int64_t columns;
  int64_t pitch;  // the padded number of columns
  void* sums;     // [rows, pitch]
};

/// Takes `features` more coordinates into the sums of `|difference|^p`, or into the maxima if `p`
/// is infinite. `left` is [rows, features], and `right` is [features, pitch].
void add_differences(const DistanceTile& tile, const void* left, const void* right,
                     int64_t features);

/// Turns the sums into distances. One whose powers may have overflowed or underflowed becomes NaN,
/// and the result is whether any did.
bool take_roots(const DistanceTile& tile);

}  // namespace opsmith::cpu
