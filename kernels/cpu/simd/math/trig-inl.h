// sin, cos and tan. Each writes |x| as n pi / 2 + r, with r within about pi / 4 of zero.

#if defined(OPSMITH_KERNELS_CPU_SIMD_MATH_TRIG_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_SIMD_MATH_TRIG_INL_H_
#undef OPSMITH_KERNELS_CPU_SIMD_MATH_TRIG_INL_H_
#else
#define OPSMITH_KERNELS_CPU_SIMD_MATH_TRIG_INL_H_
#endif

#include <opsmith/kernels/cpu/simd/math/double_word-inl.h>
#include <opsmith/kernels/cpu/simd/math/per_lane-inl.h>
#include <opsmith/kernels/cpu/simd/math/polynomial-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::math {
namespace detail {

template <class D>
struct TrigReduction {
  Bits<D> quadrant;  // n, in the lowest bits
  DoubleWord<D> r;
};

// pi / 2 in three words leaves r accurate even for the arguments nearest a multiple of it, up to
// the limit in `finish_trig`.
template <class D>
HWY_INLINE TrigReduction<D> reduce_trig(D d, hn::Vec<D> x) {
  const auto two_over_pi = constant(d, 0.6366197723675814);
  const auto first = constant(d, 0x1.921fb6p0, 0x1.921fb54442d18p0);
  const auto second = constant(d, -0x1.777a5cp-25, 0x1.1a62633145c07p-54);
  const auto third = constant(d, -0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110);

  const auto magnitude = hn::Abs(x);
  const auto shifted_n = hn::MulAdd(magnitude, two_over_pi, constant(d, kRoundingShift<D>));
  const auto n = hn::Sub(shifted_n, constant(d, kRoundingShift<D>));

  const auto product = exact_product(d, n, hn::Neg(second));
  const auto sum = exact_sum(d, subtract_product(d, magnitude, n, first), product.high);
  const auto low = hn::NegMulAdd(n, third, hn::Add(sum.low, product.low));
  return {to_bits(d, shifted_n), exact_sum(d, sum.high, low)};
}

// Huge arguments need hundreds of bits of pi, so they go to the C library.
template <class D>
HWY_INLINE hn::Vec<D> finish_trig(D d, hn::Vec<D> x, hn::Vec<D> result,
                                  double (*function)(double, double)) {
  const auto is_huge = hn::Gt(hn::Abs(x), constant(d, 0x1p20, 0x1p32));
  if (HWY_LIKELY(hn::AllFalse(d, is_huge))) return result;
  return recompute_lanes(d, is_huge, result, x, x, function);
}

// (sin(r) - r) / r^3, where z = r^2.
template <class D>
HWY_INLINE hn::Vec<D> sin_series(D d, hn::Vec<D> z) {
  if constexpr (kIs32Bit<D>) {
    return polynomial(d, z, -0.16666643, 0.008331505, -0.00019433978);
  } else {
    return polynomial(d, z, -0.16666666666666666, 0.00833333333333309, -0.0001984126984105446,
                      2.7557319134314678e-06, -2.505208877134328e-08, 1.6056755212787393e-10,
                      -7.515472794651415e-13);
  }
}

// (cos(r) - 1) / r^2, where z = r^2.
template <class D>
HWY_INLINE hn::Vec<D> cos_series(D d, hn::Vec<D> z) {
  if constexpr (kIs32Bit<D>) {
    return polynomial(d, z, -0.5, 0.041666623, -0.001388634, 2.4333125e-05);
  } else {
    return polynomial(d, z, -0.5, 0.04166666666666637, -0.001388888888883885,
                      2.4801587269642203e-05, -2.7557309177792995e-07, 2.0875086436449905e-09,
                      -1.1329699777055426e-11);
  }
}

template <class D>
HWY_INLINE hn::Mask<D> is_odd_quadrant(D d, Bits<D> quadrant) {
  return hn::RebindMask(d, hn::TestBit(quadrant, bit_pattern(d, 1)));
}

// sin(quadrant pi / 2 + r).
template <class D>
HWY_INLINE hn::Vec<D> sin_in_quadrant(D d, Bits<D> quadrant, hn::Vec<D> r) {
  const auto z = hn::Mul(r, r);
  const auto sine = hn::MulAdd(hn::Mul(r, z), sin_series(d, z), r);
  const auto cosine = hn::MulAdd(z, cos_series(d, z), constant(d, 1));
  const auto value = hn::IfThenElse(is_odd_quadrant(d, quadrant), cosine, sine);
  return hn::Xor(value, sign_bit(d, hn::BitCast(d, hn::ShiftLeft<kLaneBits<D> - 2>(quadrant))));
}

}  // namespace detail

template <class D>
HWY_INLINE hn::Vec<D> sin(D d, hn::Vec<D> x) {
  using namespace detail;
  const auto [quadrant, r] = reduce_trig(d, x);
  const auto result = hn::Xor(sin_in_quadrant(d, quadrant, r.high), sign_bit(d, x));
  return finish_trig(d, x, result, [](double a, double) { return __builtin_sin(a); });
}

template <class D>
HWY_INLINE hn::Vec<D> cos(D d, hn::Vec<D> x) {
  using namespace detail;
  const auto [quadrant, r] = reduce_trig(d, x);
  const auto result = sin_in_quadrant(d, hn::Add(quadrant, bit_pattern(d, 1)), r.high);
  return finish_trig(d, x, result, [](double a, double) { return __builtin_cos(a); });
}

template <class D>
HWY_INLINE hn::Vec<D> tan(D d, hn::Vec<D> x) {
  using namespace detail;
  const auto [quadrant, r] = reduce_trig(d, x);

  // The tangent magnifies an error in r, so here its low word counts.
  const auto z = hn::Mul(r.high, r.high);
  const auto sine = hn::Add(r.high, hn::MulAdd(hn::Mul(r.high, z), sin_series(d, z), r.low));
  const auto cosine_less_one = hn::MulSub(z, cos_series(d, z), hn::Mul(r.high, r.low));
  const auto cosine = hn::Add(cosine_less_one, constant(d, 1));

  const auto is_odd = is_odd_quadrant(d, quadrant);
  const auto ratio =
      hn::Div(hn::IfThenElse(is_odd, hn::Neg(cosine), sine), hn::IfThenElse(is_odd, sine, cosine));
  const auto result = hn::Xor(ratio, sign_bit(d, x));
  return finish_trig(d, x, result, [](double a, double) { return __builtin_tan(a); });
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
