// The vector loops that look for maxima and minima.
#pragma once

#include <opsmith/core/dtype.h>

namespace opsmith::cpu {

/// One element beats another if it is strictly more extreme, or if it alone is NaN.
struct Contest {
  DType dtype;  // of every value below: float32, float64 or int64
  bool largest;
};

/// The index of the first winner among `count` packed values, or -1 if none beats `*holder`, which
/// is not NaN. `count` is at least 1.
int64_t find_winner(Contest contest, const void* values, int64_t count, const void* holder);

/// Some rows of a matrix whose columns are separate contests.
struct ContestRows {
  const void* values;
  int64_t row_stride;
  int64_t columns;
  int64_t rows;
  int64_t first_index;  // of the first row
};

/// Replaces each column's holder, and its index, whenever a row beats it. An index is a signed
/// integer as wide as a value.
void update_holders(Contest contest, const ContestRows& rows, void* holders, void* indices);

}  // namespace opsmith::cpu
