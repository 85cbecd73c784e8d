// The check of an 8-bit op's scales, which only the device can read.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::cuda {

/// Queues a kernel that reports a bad scale. `name` must last as long as the process.
void check_scale(const char* name, const Tensor& scale);

}  // namespace opsmith::cuda
