// The `reduction` argument of a loss.
#pragma once

#include <opsmith/core/error.h>

namespace opsmith::inline kernel_detail {

enum class LossReduction : uint8_t { None, Mean, Sum };

inline LossReduction loss_reduction(int64_t reduction) {
  if (reduction < 0 || reduction > 2) {
    throw ValueError("reduction must be 0 (none), 1 (mean) or 2 (sum), but is ", reduction);
  }
  return static_cast<LossReduction>(reduction);
}

}  // namespace opsmith::inline kernel_detail
