// The vector loop of layer_norm.
#pragma once

#include <opsmith/kernels/cpu/support/packed_operands.h>

namespace opsmith::cpu {

struct LayerNormRows {
  PackedOperands operands;
  int64_t length;
  /// Each is null, or `length` packed elements: float64 beside a float64 input, and else float32.
  const void* weight;
  const void* bias;
  double eps;
};

/// Normalises rows [begin, end).
void layer_norm_rows(const LayerNormRows& rows, int64_t begin, int64_t end);

}  // namespace opsmith::cpu
