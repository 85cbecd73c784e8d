// The vector loop of layer_norm and rms_norm.
#pragma once

#include <opsmith/kernels/cpu/support/packed_operands.h>

namespace opsmith::cpu {

struct LayerNormRows {
  PackedOperands operands = {};
  int64_t length;
  /// Each is null, or `length` packed elements: float64 beside a float64 input, and else float32.
  const void* weight = nullptr;
  const void* bias = nullptr;
  double eps;
  /// False for rms_norm, which takes every mean to be 0.
  bool subtracts_mean = true;
  /// Unless null, these receive each row's mean and reciprocal standard deviation.
  double* means = nullptr;
  double* scales = nullptr;
};

/// Normalises rows [begin, end).
void layer_norm_rows(const LayerNormRows& rows, int64_t begin, int64_t end);

}  // namespace opsmith::cpu
