// The two ways to resample. Both tensors are packed alike, and neither is empty.
#pragma once

#include <opsmith/kernels/common/resample_geometry.h>

namespace opsmith::cpu {

/// Copies an element of `input`, or `constant`, to each of `out`. The axes are in memory order.
void pick(const Tensor& out, const Tensor& input, List<ResampleAxis> axes, Scalar constant);

/// Takes weighted sums along each axis in turn. At least one of them is no identity.
void mix(const Tensor& out, const Tensor& input, List<ResampleAxis> axes);

}  // namespace opsmith::cpu
