// Spares every kernel from data that is not aligned to its element size.
#pragma once

#include <opsmith/dispatch/call.h>

namespace opsmith::detail {

/// Runs the op on aligned copies of its misaligned tensors, and copies back those that it writes.
void run_realigned(Call& call);

}  // namespace opsmith::detail
