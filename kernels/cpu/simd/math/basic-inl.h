// Arithmetic, rounding and comparisons that behave alike for float, double, int32_t and int64_t on
// every target and Highway version. Integers wrap around.

#if defined(OPSMITH_KERNELS_CPU_SIMD_MATH_BASIC_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_SIMD_MATH_BASIC_INL_H_
#undef OPSMITH_KERNELS_CPU_SIMD_MATH_BASIC_INL_H_
#else
#define OPSMITH_KERNELS_CPU_SIMD_MATH_BASIC_INL_H_
#endif

#include <opsmith/kernels/cpu/simd/math/lanes-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::math {

template <class D>
HWY_INLINE hn::Vec<D> mul([[maybe_unused]] D d, hn::Vec<D> x, hn::Vec<D> y) {
#if HWY_MAJOR == 1 && HWY_MINOR == 0 && HWY_TARGET != HWY_SCALAR
  // Highway 1.0 lacks a 64-bit integer product, so it is put together from 32-bit halves.
  if constexpr (!detail::kIsFloat<D> && !detail::kIs32Bit<D>) {
    const hn::Repartition<uint32_t, D> d32;
    const auto x_low = hn::BitCast(d32, x);
    const auto y_low = hn::BitCast(d32, y);
    const auto x_high = hn::BitCast(d32, hn::ShiftRight<32>(detail::to_bits(d, x)));
    const auto y_high = hn::BitCast(d32, hn::ShiftRight<32>(detail::to_bits(d, y)));
    const auto cross = hn::Add(hn::MulEven(x_low, y_high), hn::MulEven(x_high, y_low));
    return hn::BitCast(d, hn::Add(hn::MulEven(x_low, y_low), hn::ShiftLeft<32>(cross)));
  } else
#endif
  {
    return hn::Mul(x, y);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> neg(D d, hn::Vec<D> x) {
  if constexpr (detail::kIsFloat<D>) {
    return hn::Neg(x);
  } else {
    return hn::Sub(hn::Zero(d), x);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> abs(D, hn::Vec<D> x) {
  return hn::Abs(x);
}

// -1, 0 or 1. As in PyTorch, NaN gives 0.
template <class D>
HWY_INLINE hn::Vec<D> sign(D d, hn::Vec<D> x) {
  const auto positive = hn::IfThenElseZero(hn::Gt(x, hn::Zero(d)), detail::constant(d, 1));
  const auto negative = hn::IfThenElseZero(hn::Lt(x, hn::Zero(d)), detail::constant(d, -1));
  return hn::Or(positive, negative);
}

// NaN if either is NaN, and -0 counts as less than +0.
template <class D>
HWY_INLINE hn::Vec<D> minimum(D, hn::Vec<D> x, hn::Vec<D> y) {
  if constexpr (detail::kIsFloat<D>) {
    // The two orders differ only for a NaN or for opposite zeros, and Or keeps a NaN or a sign.
    return hn::Or(detail::at_most(x, y), detail::at_most(y, x));
  } else {
    return hn::Min(x, y);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> maximum(D d, hn::Vec<D> x, hn::Vec<D> y) {
  if constexpr (detail::kIsFloat<D>) {
    return hn::Neg(minimum(d, hn::Neg(x), hn::Neg(y)));
  } else {
    return hn::Max(x, y);
  }
}

namespace detail {

// Highway's emulated rounding loses the sign of some zeros, so it is used only where it is one
// instruction.
inline constexpr bool kHasRounding = kIsX86Vector ? HWY_TARGET <= HWY_SSE4 : kHasFma;

}  // namespace detail

// Halves go to the even neighbour.
template <class D>
HWY_INLINE hn::Vec<D> round([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (!detail::kIsFloat<D>) {
    return x;
  } else if constexpr (detail::kHasRounding) {
    return hn::Round(x);
  } else {
    const auto threshold = detail::constant(d, detail::kIntegerThreshold<D>);
    const auto rounded = hn::Sub(hn::Add(hn::Abs(x), threshold), threshold);
    return hn::IfThenElse(hn::Lt(hn::Abs(x), threshold), hn::CopySignToAbs(rounded, x), x);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> floor([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (!detail::kIsFloat<D>) {
    return x;
  } else if constexpr (detail::kHasRounding) {
    return hn::Floor(x);
  } else {
    const auto nearest = round(d, x);
    return hn::Sub(nearest, hn::IfThenElseZero(hn::Gt(nearest, x), detail::constant(d, 1)));
  }
}

template <class D>
HWY_INLINE hn::Vec<D> ceil([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (!detail::kIsFloat<D>) {
    return x;
  } else if constexpr (detail::kHasRounding) {
    return hn::Ceil(x);
  } else {
    return hn::Neg(floor(d, hn::Neg(x)));
  }
}

template <class D>
HWY_INLINE hn::Vec<D> trunc([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (!detail::kIsFloat<D>) {
    return x;
  } else if constexpr (detail::kHasRounding) {
    return hn::Trunc(x);
  } else {
    return hn::CopySignToAbs(floor(d, hn::Abs(x)), x);
  }
}

template <class D>
HWY_INLINE hn::Mask<D> eq(D, hn::Vec<D> x, hn::Vec<D> y) {
  return hn::Eq(x, y);
}

// True if either is NaN, which Highway's Ne is not on every target.
template <class D>
HWY_INLINE hn::Mask<D> ne(D, hn::Vec<D> x, hn::Vec<D> y) {
  return hn::Not(hn::Eq(x, y));
}

template <class D>
HWY_INLINE hn::Mask<D> lt(D, hn::Vec<D> x, hn::Vec<D> y) {
  return hn::Lt(x, y);
}

template <class D>
HWY_INLINE hn::Mask<D> le(D, hn::Vec<D> x, hn::Vec<D> y) {
  if constexpr (detail::kIsFloat<D>) {
    return hn::Le(x, y);
  } else {
    return hn::Not(hn::Lt(y, x));
  }
}

template <class D>
HWY_INLINE hn::Mask<D> gt(D d, hn::Vec<D> x, hn::Vec<D> y) {
  return lt(d, y, x);
}

template <class D>
HWY_INLINE hn::Mask<D> ge(D d, hn::Vec<D> x, hn::Vec<D> y) {
  return le(d, y, x);
}

template <class D>
HWY_INLINE hn::Mask<D> isnan(D d, hn::Vec<D> x) {
  return ne(d, x, x);
}

template <class D>
HWY_INLINE hn::Mask<D> isinf(D d, hn::Vec<D> x) {
  if constexpr (detail::kIsFloat<D>) {
    return hn::Eq(hn::Abs(x), detail::constant(d, detail::kInfinity));
  } else {
    return ne(d, x, x);
  }
}

template <class D>
HWY_INLINE hn::Mask<D> isfinite(D d, hn::Vec<D> x) {
  if constexpr (detail::kIsFloat<D>) {
    return hn::Lt(hn::Abs(x), detail::constant(d, detail::kInfinity));
  } else {
    return eq(d, x, x);
  }
}

// The rest are for float and double only.

template <class D>
HWY_INLINE hn::Vec<D> sqrt(D, hn::Vec<D> x) {
  return hn::Sqrt(x);
}

template <class D>
HWY_INLINE hn::Vec<D> rsqrt(D d, hn::Vec<D> x) {
  return hn::Div(detail::constant(d, 1), hn::Sqrt(x));
}

template <class D>
HWY_INLINE hn::Vec<D> copysign(D, hn::Vec<D> x, hn::Vec<D> y) {
  return hn::CopySign(x, y);
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
