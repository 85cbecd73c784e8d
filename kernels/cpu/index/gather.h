// What the scatters take from the lookups.
#pragma once

#include <opsmith/kernels/common/lookup.h>

namespace opsmith::cpu {

/// Throws for the first index that is out of range. There is at least one index.
void check_indices(const Lookup& lookup);

}  // namespace opsmith::cpu
