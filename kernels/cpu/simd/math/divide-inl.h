// Divisions that round, and their remainders, for float, double, int32_t and int64_t.
//
// The integer forms never trap. A zero divisor gives 0, and the caller reports it. The lowest value
// divided by -1 wraps around.

#if defined(OPSMITH_KERNELS_CPU_SIMD_MATH_DIVIDE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_SIMD_MATH_DIVIDE_INL_H_
#undef OPSMITH_KERNELS_CPU_SIMD_MATH_DIVIDE_INL_H_
#else
#define OPSMITH_KERNELS_CPU_SIMD_MATH_DIVIDE_INL_H_
#endif

#include <opsmith/kernels/cpu/simd/math/basic-inl.h>
#include <opsmith/kernels/cpu/simd/math/double_word-inl.h>
#include <opsmith/kernels/cpu/simd/math/per_lane-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::math {
namespace detail {

// Needs y to be neither 0 nor -1.
template <class D>
HWY_INLINE hn::Vec<D> integer_quotient(D d, hn::Vec<D> x, hn::Vec<D> y) {
#if HWY_TARGET != HWY_SCALAR
  // A quotient of 32-bit integers is never so near a whole number that a double rounds it there.
  if constexpr (kIs32Bit<D> && hn::MaxLanes(D()) >= 2) {
    const hn::Half<D> dh;
    const hn::Rebind<double, decltype(dh)> dd;
    const auto lower =
        hn::Div(hn::PromoteTo(dd, hn::LowerHalf(dh, x)), hn::PromoteTo(dd, hn::LowerHalf(dh, y)));
    const auto upper =
        hn::Div(hn::PromoteTo(dd, hn::UpperHalf(dh, x)), hn::PromoteTo(dd, hn::UpperHalf(dh, y)));
    return hn::Combine(d, hn::DemoteTo(dh, upper), hn::DemoteTo(dh, lower));
  }
#endif
  constexpr size_t kLanes = hn::MaxLanes(D());
  hn::TFromD<D> xs[kLanes], ys[kLanes];
  hn::StoreU(x, d, xs);
  hn::StoreU(y, d, ys);
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    xs[i] /= ys[i];
  }
  return hn::LoadU(d, xs);
}

template <class D>
HWY_INLINE hn::Vec<D> float_fmod(D d, hn::Vec<D> x, hn::Vec<D> y) {
  const auto dividend = hn::Abs(x);
  const auto divisor = hn::Abs(y);
  const auto quotient = hn::Div(dividend, divisor);

  // Rounding can only carry the quotient up to the next integer, leaving a negative remainder.
  auto rest = subtract_product(d, dividend, floor(d, quotient), divisor);
  rest = hn::Add(rest, hn::IfThenElseZero(hn::Lt(rest, hn::Zero(d)), divisor));
  rest = hn::CopySign(rest, x);

  // That needs a quotient which is exact as an integer, and products which cannot overflow.
  const auto is_ordinary =
      hn::And(hn::Lt(quotient, constant(d, kIntegerThreshold<D>)),
              hn::Lt(hn::Max(dividend, divisor), constant(d, 0x1p126, 0x1p1022)));
  if (HWY_LIKELY(hn::AllTrue(d, is_ordinary))) return rest;
  return recompute_lanes(d, hn::Not(is_ordinary), rest, x, y,
                         [](double a, double b) { return __builtin_fmod(a, b); });
}

// Where rounding the quotient down differs from truncating it, given the truncated remainder.
template <class D>
HWY_INLINE hn::Mask<D> floor_differs(D d, hn::Vec<D> rest, hn::Vec<D> y) {
  return hn::AndNot(hn::Eq(rest, hn::Zero(d)), has_sign_bit(d, hn::Xor(rest, y)));
}

}  // namespace detail

template <class D>
HWY_INLINE hn::Vec<D> trunc_divide(D d, hn::Vec<D> x, hn::Vec<D> y) {
  using namespace detail;
  if constexpr (kIsFloat<D>) {
    return trunc(d, hn::Div(x, y));
  } else {
    const auto by_zero = hn::Eq(y, hn::Zero(d));
    const auto by_minus_one = hn::Eq(y, constant(d, -1));
    const auto divisor = hn::IfThenElse(hn::Or(by_zero, by_minus_one), constant(d, 1), y);
    const auto quotient = hn::IfThenElse(by_minus_one, neg(d, x), integer_quotient(d, x, divisor));
    return hn::IfThenZeroElse(by_zero, quotient);
  }
}

// C's remainder: exact, and with the sign of x.
template <class D>
HWY_INLINE hn::Vec<D> fmod(D d, hn::Vec<D> x, hn::Vec<D> y) {
  if constexpr (detail::kIsFloat<D>) {
    return detail::float_fmod(d, x, y);
  } else {
    const auto rest = hn::Sub(x, mul(d, trunc_divide(d, x, y), y));
    return hn::IfThenZeroElse(hn::Eq(y, hn::Zero(d)), rest);
  }
}

// Python's remainder, which has the sign of y.
template <class D>
HWY_INLINE hn::Vec<D> remainder(D d, hn::Vec<D> x, hn::Vec<D> y) {
  const auto rest = fmod(d, x, y);
  const auto result = hn::Add(rest, hn::IfThenElseZero(detail::floor_differs(d, rest, y), y));
  if constexpr (detail::kIsFloat<D>) {
    return hn::CopySign(result, y);
  } else {
    return result;
  }
}

// Python's x // y. For floats a zero divisor gives x / y, as in PyTorch.
template <class D>
HWY_INLINE hn::Vec<D> floor_divide(D d, hn::Vec<D> x, hn::Vec<D> y) {
  using namespace detail;
  const auto one = constant(d, 1);
  const auto by_zero = hn::Eq(y, hn::Zero(d));
  if constexpr (kIsFloat<D>) {
    // floor(x / y) is one too large where the quotient rounds up to an integer, as 1 / 0.1 does.
    const auto rest = fmod(d, x, y);
    const auto truncated = hn::Div(hn::Sub(x, rest), y);
    const auto nearly = hn::Sub(truncated, hn::IfThenElseZero(floor_differs(d, rest, y), one));
    const auto below = floor(d, nearly);
    const auto rounds_up = hn::Gt(hn::Sub(nearly, below), constant(d, 0.5));
    const auto whole = hn::Add(below, hn::IfThenElseZero(rounds_up, one));

    const auto sign = sign_bit(d, hn::Xor(x, y));
    const auto is_dividend_nonzero = hn::Gt(hn::Abs(x), hn::Zero(d));
    const auto unbounded =
        hn::IfThenElse(is_dividend_nonzero, constant(d, kInfinity), constant(d, kNan));
    return hn::Or(hn::IfThenElse(by_zero, unbounded, hn::Abs(whole)), sign);
  } else {
    const auto truncated = trunc_divide(d, x, y);
    const auto rest = hn::Sub(x, mul(d, truncated, y));
    const auto steps_down = hn::AndNot(by_zero, floor_differs(d, rest, y));
    return hn::Sub(truncated, hn::IfThenElseZero(steps_down, one));
  }
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
