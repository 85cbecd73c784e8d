// Matrix products on OpenBLAS.
#pragma once

#include <opsmith/kernels/cpu/gemm/gemm.h>

namespace opsmith::cpu {

/// Computes the product on the calling thread alone. Returns false, having done nothing, for a
/// dtype or layout that OpenBLAS does not take, or when it is not safe to call.
bool try_blas_gemm(const Gemm& product);

}  // namespace opsmith::cpu
