// The windows of a call of a `window` formula, for every back end.
#pragma once

#include <opsmith/infer/formula.h>
#include <opsmith/kernels/common/pool_geometry.h>

namespace opsmith::detail {

/// The call's reductions are sums, means and maxima, and it computes in float32 or float64.
struct FormulaWindows {
  PoolGeometry geometry;
  bool counts_padding;  // in a mean
};

}  // namespace opsmith::detail
