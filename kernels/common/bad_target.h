// The errors of the losses whose targets are classes, for a target that is none.
#pragma once

#include <opsmith/core/error.h>

#include <cstdint>

namespace opsmith::inline kernel_detail {

/// The parts of `alternative` say what else the target may hold.
template <class... Parts>
[[noreturn]] void throw_bad_target(int64_t label, int64_t classes, const Parts&... alternative) {
  throw IndexError("target must hold classes in [0, ", classes, ")", alternative..., ", but holds ",
                   label);
}

[[noreturn]] inline void throw_bad_nll_target(int64_t label, int64_t classes,
                                              int64_t ignore_index) {
  throw_bad_target(label, classes, " or the ignore_index ", ignore_index);
}

[[noreturn]] inline void throw_bad_multilabel_target(int64_t label, int64_t classes) {
  throw_bad_target(label, classes, " or -1");
}

}  // namespace opsmith::inline kernel_detail
