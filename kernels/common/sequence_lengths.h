// What the back ends of reverse_sequence share.
#pragma once

#include <opsmith/core/error.h>

namespace opsmith::inline kernel_detail {

/// Where step `step` of a sequence comes from, once its first `length` steps are reversed.
constexpr int64_t reversed_position(int64_t step, int64_t length) {
  return step < length ? length - 1 - step : step;
}

[[noreturn]] inline void throw_bad_length(int64_t length, int64_t steps) {
  throw ValueError("lengths must hold values from 0 to the ", steps,
                   " steps of time_dim, but holds ", length);
}

}  // namespace opsmith::inline kernel_detail
