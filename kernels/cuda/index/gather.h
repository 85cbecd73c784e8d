// What the scatters take from the lookups.
#pragma once

#include <opsmith/kernels/common/lookup.h>

namespace opsmith::cuda {

/// Reports an index that is out of range, and then sets `found_bad` on the device, unless that is
/// null.
void check_indices(const Lookup& lookup, bool* found_bad = nullptr);

}  // namespace opsmith::cuda
