// Seeding the random ops.
#pragma once

#include <opsmith/core/export.h>

#include <cstdint>

namespace opsmith {

/// Restarts the random numbers of every thread and device. Until it is called, the seed differs
/// from one process to the next.
OPSMITH_API void manual_seed(uint64_t seed);

}  // namespace opsmith
