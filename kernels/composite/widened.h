// For ops that are made of several others, and round only their result to 16 bits.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::any_backend {

inline Tensor widened(const Tensor& tensor) {
  return is_reduced_float(tensor.dtype()) ? tensor.to(DType::Float32) : tensor;
}

}  // namespace opsmith::any_backend
