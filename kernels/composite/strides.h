// Stride arithmetic for views.
#pragma once

#include <cstdint>

namespace opsmith::any_backend {

/// The distance of `count` steps of `stride`, or 0 if that overflows. A tensor's span fits in 64
/// bits, so such a distance leads to no element: it can only be the stride of a dimension of size
/// 1, or belong to an empty view.
inline int64_t distance(int64_t count, int64_t stride) {
  int64_t product = 0;
  return __builtin_mul_overflow(count, stride, &product) || product == INT64_MIN ? 0 : product;
}

}  // namespace opsmith::any_backend
