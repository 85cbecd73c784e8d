// The check of a weight, a bias or a running statistic.
#pragma once

#include <opsmith/core/arguments.h>
#include <opsmith/infer/checks.h>

namespace opsmith::infer {

/// `parameter` is computed in the same type as `input`: both are float64, or neither is.
inline void check_parameter_dtype(const char* name, const Tensor& parameter, const char* input_name,
                                  const Tensor& input) {
  constexpr DTypeSet kComputedInFloat32{DType::Float16, DType::BFloat16, DType::Float32};
  if (kComputedInFloat32.contains(input.dtype())) {
    check_dtype(name, parameter, kComputedInFloat32);
  } else {
    check_same_dtype(name, parameter, input_name, input);
  }
}

}  // namespace opsmith::infer
