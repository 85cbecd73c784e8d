// An order for tasks whose cost grows or shrinks steadily, as do the rows of a triangle.
#pragma once

#include <cstdint>

namespace opsmith::cpu {

/// The first of `count` tasks, the last, the second and so on. Any run of this order has about its
/// share of the work, so threads that take equal runs end together.
inline int64_t zigzag(int64_t step, int64_t count) {
  return step % 2 == 0 ? step / 2 : count - 1 - step / 2;
}

}  // namespace opsmith::cpu
