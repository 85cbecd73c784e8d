// What is wrong with the counts of repeat_interleave, in the same words on every back end.
#pragma once

#include <opsmith/core/error.h>

namespace opsmith::inline kernel_detail {

inline void check_repeat_count(int64_t count) {
  if (count < 0) throw ValueError("repeats must hold no negative count, but holds ", count);
}

[[noreturn]] inline void throw_repeats_overflow() {
  throw ValueError("the total of the repeats overflows a 64-bit count");
}

inline void check_repeats_total(int64_t output_size, int64_t total) {
  if (output_size != total) {
    throw ValueError("output_size must be ", total, ", the total of the repeats, but is ",
                     output_size);
  }
}

}  // namespace opsmith::inline kernel_detail
