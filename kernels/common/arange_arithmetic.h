// The arithmetic in which arange finds its elements, so that every back end gives the same ones.
#pragma once

#include <opsmith/core/scalar.h>
#include <opsmith/core/tensor.h>

namespace opsmith::inline kernel_detail {

/// True for int64, and false for float64. A floating `end` can take a whole `start` and `step`
/// beyond int64.
inline bool counts_in_integers(const Tensor& out, Scalar start, Scalar step) {
  if (!is_floating(out.dtype())) return true;
  if (start.is_floating() || step.is_floating()) return false;
  const __int128_t last = start.to<int64_t>() + __int128_t{out.numel() - 1} * step.to<int64_t>();
  return last >= INT64_MIN && last <= INT64_MAX;
}

}  // namespace opsmith::inline kernel_detail
