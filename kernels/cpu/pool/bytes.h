// Max pooling of channels-last 8-bit tensors, which the engine would widen.
#pragma once

#include <opsmith/kernels/common/pool_geometry.h>

namespace opsmith::cpu {

/// Whether `fold_largest_bytes` takes these. Both are volumes, as for `fold_windows`.
bool has_pixels_of_bytes(const Tensor& out, const Tensor& input);

void fold_largest_bytes(const Tensor& out, const Tensor& input, const PoolGeometry& geometry);

}  // namespace opsmith::cpu
