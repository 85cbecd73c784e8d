// Folds each window of each channel into one value: pooling, and depthwise convolution.
#pragma once

#include <opsmith/core/arguments.h>
#include <opsmith/core/scalar.h>
#include <opsmith/kernels/common/activation.h>
#include <opsmith/kernels/common/pool_geometry.h>

namespace opsmith::cpu {

/// Each is a few lines in folds-inl.h.
enum class Fold : uint8_t { Maximum, Mean, WeightedSum };

struct WindowOp {
  Fold fold;

  /// What the padding holds: a value that changes no total, and the total of an empty window.
  Scalar neutral = 0;

  /// What a Mean divides by: `divisor`, or if that is 0 the window's size.
  int64_t divisor = 0;
  bool counts_padding = false;

  /// For a WeightedSum, which takes only floats. Both are contiguous and of `window_dtype`, and
  /// may be read for kWidestVector elements past their end.
  const void* weights = nullptr;  // [depth, height, width, channels]
  const void* bias = nullptr;     // [channels], or null

  /// For floats, the result is `activation(total + residual)`. The residual is like the result.
  OptionalTensor residual = {};
  Activation activation = Activation::None;
};

/// The most lanes that a vector of totals has on any target.
inline constexpr int64_t kWidestVector = 16;

/// The neutral value of a Maximum.
Scalar lowest_value(DType dtype);

/// What is computed in: int64, float32 or float64. Long sums of any float take float64, and maxima
/// of the integers that float32 holds take that.
DType window_dtype(Fold fold, DType dtype, const PoolGeometry& geometry);

/// `out` and `input` are [batch, channels, depth, height, width], with any strides. Taps are taken
/// in the same order whatever the layout or the thread count, and those in the padding count for
/// nothing.
void fold_windows(const Tensor& out, const Tensor& input, const PoolGeometry& geometry,
                  const WindowOp& op);

}  // namespace opsmith::cpu
