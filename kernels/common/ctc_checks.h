// The errors of ctc_loss for lengths that do not fit its tensors.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::inline kernel_detail {

[[noreturn]] inline void throw_bad_input_length(int64_t length, int64_t frames) {
  throw ValueError("input_lengths must hold lengths from 0 to the ", frames,
                   " frames of log_probs, but holds ", length);
}

[[noreturn]] inline void throw_bad_target_length(int64_t length, int64_t most) {
  throw ValueError("target_lengths must hold lengths from 0 to the ", most,
                   " labels in a row of targets, but holds ", length);
}

[[noreturn]] inline void throw_bad_total_length(int64_t total, int64_t labels) {
  throw ValueError("target_lengths must add up to the ", labels,
                   " labels of a 1-d targets, but holds a total of ", total);
}

[[noreturn]] inline void throw_bad_ctc_label(int64_t label, int64_t classes) {
  throw IndexError("targets must hold classes in [0, ", classes, "), but holds ", label);
}

inline void check_input_lengths(IntList lengths, const Tensor& log_probs) {
  for (const int64_t length : lengths) {
    if (length < 0 || length > log_probs.size(0)) throw_bad_input_length(length, log_probs.size(0));
  }
}

inline void check_target_lengths(IntList lengths, const Tensor& targets) {
  const int64_t most = targets.size(-1);
  int64_t total = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > most) throw_bad_target_length(length, most);
    if (__builtin_add_overflow(total, length, &total)) total = INT64_MAX;
  }
  if (targets.dim() == 1 && total != most) throw_bad_total_length(total, most);
}

}  // namespace opsmith::inline kernel_detail
