// asin, acos, atan and atan2. Each finds an angle of at most pi / 4 and reflects it into place.

#if defined(OPSMITH_KERNELS_CPU_SIMD_MATH_INVERSE_TRIG_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_SIMD_MATH_INVERSE_TRIG_INL_H_
#undef OPSMITH_KERNELS_CPU_SIMD_MATH_INVERSE_TRIG_INL_H_
#else
#define OPSMITH_KERNELS_CPU_SIMD_MATH_INVERSE_TRIG_INL_H_
#endif

#include <opsmith/kernels/cpu/simd/math/polynomial-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::math {
namespace detail {

// quarter_turns pi / 2 - angle, with pi in two words.
template <class D>
HWY_INLINE hn::Vec<D> reflect(D d, double quarter_turns, hn::Vec<D> angle) {
  const auto high = constant(d, quarter_turns * 0x1.921fb54442d18p0);
  const auto low =
      constant(d, quarter_turns * -0x1.777a5cp-25, quarter_turns * 0x1.1a62633145c07p-54);
  return hn::Sub(high, hn::Sub(angle, low));
}

// (asin(s) - s) / s^3 for |s| <= 1/2, where z = s^2.
template <class D>
HWY_INLINE hn::Vec<D> asin_series(D d, hn::Vec<D> z) {
  if constexpr (kIs32Bit<D>) {
    return polynomial(d, z, 0.16666752, 0.074953094, 0.04546915, 0.024184778, 0.042158306);
  } else {
    return polynomial(d, z, 0.16666666666665408, 0.07500000000337101, 0.044642856828272036,
                      0.03038195913888108, 0.022371758011490873, 0.01735970527112122,
                      0.013885231074873343, 0.012169237121518581, 0.0065278769989732055,
                      0.01952850714684823, -0.016224597163317495, 0.031912485496797725);
  }
}

// asin(x) for 0 <= x <= 1/2. Where x is larger, acos(x), as 2 asin(sqrt((1 - x) / 2)).
template <class D>
HWY_INLINE hn::Vec<D> asin_or_acos(D d, hn::Vec<D> x, hn::Mask<D> is_large) {
  const auto half = constant(d, 0.5);
  const auto z = hn::IfThenElse(is_large, hn::NegMulAdd(x, half, half), hn::Mul(x, x));
  const auto root = hn::Sqrt(z);
  const auto s = hn::IfThenElse(is_large, hn::Add(root, root), x);
  return hn::MulAdd(hn::Mul(s, z), asin_series(d, z), s);
}

// (atan(t) - t) / t^3 for |t| <= 1, where z = t^2.
template <class D>
HWY_INLINE hn::Vec<D> atan_series(D d, hn::Vec<D> z) {
  if constexpr (kIs32Bit<D>) {
    return polynomial(d, z, -0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934,
                      0.043209426, -0.01636652, 0.0029203598);
  } else {
    return polynomial(d, z, -0.3333333333333307, 0.1999999999995175, -0.14285714282588163,
                      0.11111111007343712, -0.09090907007817937, 0.07692279889021804,
                      -0.06666404423443903, 0.058805298054218746, -0.05253526760926161,
                      0.04722348284125779, -0.042192433902319526, 0.03664315709763013,
                      -0.029905744816499064, 0.02198707693203926, -0.013902578131428188,
                      0.007197885027432867, -0.0028856085518815023, 0.0008315589268617034,
                      -0.00015221093690707808, 1.3229974962866682e-05);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> atan_reduced(D d, hn::Vec<D> t) {
  const auto z = hn::Mul(t, t);
  return hn::MulAdd(hn::Mul(t, z), atan_series(d, z), t);
}

}  // namespace detail

template <class D>
HWY_INLINE hn::Vec<D> asin(D d, hn::Vec<D> x) {
  using namespace detail;
  const auto is_large = hn::Gt(hn::Abs(x), constant(d, 0.5));
  const auto angle = asin_or_acos(d, hn::Abs(x), is_large);
  return hn::Or(hn::IfThenElse(is_large, reflect(d, 1, angle), angle), sign_bit(d, x));
}

template <class D>
HWY_INLINE hn::Vec<D> acos(D d, hn::Vec<D> x) {
  using namespace detail;
  const auto is_large = hn::Gt(hn::Abs(x), constant(d, 0.5));
  const auto angle = asin_or_acos(d, hn::Abs(x), is_large);
  const auto for_large = hn::IfThenElse(hn::Lt(x, hn::Zero(d)), reflect(d, 2, angle), angle);
  return hn::IfThenElse(is_large, for_large, reflect(d, 1, hn::Or(angle, sign_bit(d, x))));
}

template <class D>
HWY_INLINE hn::Vec<D> atan(D d, hn::Vec<D> x) {
  using namespace detail;
  const auto one = constant(d, 1);
  const auto slope = hn::Abs(x);
  const auto angle = atan_reduced(d, hn::Div(at_most(slope, one), at_least(slope, one)));
  return hn::Or(hn::IfThenElse(hn::Gt(slope, one), reflect(d, 1, angle), angle), sign_bit(d, x));
}

template <class D>
HWY_INLINE hn::Vec<D> atan2(D d, hn::Vec<D> y, hn::Vec<D> x) {
  using namespace detail;
  const auto rise = hn::Abs(y);
  const auto run = hn::Abs(x);
  // A NaN in either reaches the quotient, as each of these keeps the one in its first argument.
  auto t = hn::Div(at_most(rise, run), at_least(run, rise));

  // Two infinities make a slope of 1 and two zeros a slope of 0, where dividing gives NaN.
  const auto for_equal = hn::IfThenElseZero(hn::Gt(run, hn::Zero(d)), constant(d, 1));
  t = hn::IfThenElse(hn::Eq(rise, run), for_equal, t);

  const auto angle = atan_reduced(d, t);
  const auto for_steep = reflect(d, 1, hn::Or(angle, sign_bit(d, x)));
  const auto for_shallow = hn::IfThenElse(has_sign_bit(d, x), reflect(d, 2, angle), angle);
  return hn::Or(hn::IfThenElse(hn::Gt(rise, run), for_steep, for_shallow), sign_bit(d, y));
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
