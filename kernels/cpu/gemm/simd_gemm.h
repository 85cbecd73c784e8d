// Our own matrix products. Each runs on the calling thread, and needs `out` to have dense rows.
#pragma once

#include <opsmith/kernels/cpu/gemm/gemm.h>

namespace opsmith::cpu {

enum class GemmMethod : uint8_t {
  /// With no copy at all. Takes elements of 32 or 64 bits, a right factor with dense rows whose
  /// length is a multiple of kDirectGemmColumns, an `alpha` of 1 and no addend.
  Direct,
  /// On the stack, with next to no set-up. No size may be over kSmallGemmSize.
  Small,
  /// As dot products, reading both factors in place. They must be dense along the inner dimension.
  Dots,
  /// In cache-sized blocks, for any product.
  Blocked,
};

inline constexpr int64_t kDirectGemmColumns = 8;
inline constexpr int64_t kSmallGemmSize = 32;

/// An element of the result has the same bits wherever it lies, so threads may split it anywhere.
void simd_gemm(const Gemm& product, GemmMethod method);

}  // namespace opsmith::cpu
