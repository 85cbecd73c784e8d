// Vector casts of packed elements.
#pragma once

#include <opsmith/core/dtype.h>

namespace opsmith::cpu {

using Cast = void (*)(void* to, const void* from, size_t count);

/// The cast between two dtypes, for this machine's SIMD target.
Cast find_cast(DType to, DType from);

}  // namespace opsmith::cpu
