// Moves elements between two layouts without changing their bits.
#pragma once

#include <opsmith/kernels/cpu/copy/convert.h>

namespace opsmith::cpu {

/// `convert` for equal dtypes. It is fastest if the target's columns are adjacent.
void move_elements(const Target& to, const Source& from, int64_t columns, int64_t rows);

}  // namespace opsmith::cpu
