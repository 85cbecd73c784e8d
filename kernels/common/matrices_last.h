// The matrices that two dimensions of a tensor span, as the solvers want them.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::inline kernel_detail {

/// A view with the two dimensions last, and the longer one at the very end. A solver that reads it
/// by columns sees tall matrices, which LAPACK is faster on and cuSOLVER requires.
OPSMITH_API Tensor with_matrices_last(const Tensor& self, IntList dim);

}  // namespace opsmith::inline kernel_detail
