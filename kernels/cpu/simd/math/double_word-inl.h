// Sums and products that keep their rounding error, for steps that need more than a lane's bits.

#if defined(OPSMITH_KERNELS_CPU_SIMD_MATH_DOUBLE_WORD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_SIMD_MATH_DOUBLE_WORD_INL_H_
#undef OPSMITH_KERNELS_CPU_SIMD_MATH_DOUBLE_WORD_INL_H_
#else
#define OPSMITH_KERNELS_CPU_SIMD_MATH_DOUBLE_WORD_INL_H_
#endif

#include <opsmith/kernels/cpu/simd/math/lanes-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::math {
namespace detail {

// The value high + low, where low is much the smaller.
template <class D>
struct DoubleWord {
  hn::Vec<D> high;
  hn::Vec<D> low;
};

// Exact if x is a multiple of y's last place: zero, for example, or at least as large as y.
template <class D>
HWY_INLINE DoubleWord<D> exact_sum(D, hn::Vec<D> x, hn::Vec<D> y) {
  const auto sum = hn::Add(x, y);
  return {sum, hn::Sub(y, hn::Sub(sum, x))};
}

// Two parts of at most half the mantissa each, so that products of parts are exact.
template <class D>
HWY_INLINE DoubleWord<D> split_mantissa(D d, hn::Vec<D> x) {
  constexpr uint64_t kUnit = uint64_t{1} << (kMantissaBits<D> / 2 + 1);
  const auto rounded = hn::Add(to_bits(d, x), bit_pattern(d, kUnit / 2));
  const auto high = hn::BitCast(d, hn::AndNot(bit_pattern(d, kUnit - 1), rounded));
  return {high, hn::Sub(x, high)};
}

// Exact unless it underflows, or a factor or the product is in the highest binade.
template <class D>
HWY_INLINE DoubleWord<D> exact_product([[maybe_unused]] D d, hn::Vec<D> x, hn::Vec<D> y) {
  const auto product = hn::Mul(x, y);
  if constexpr (kHasFma) {
    return {product, hn::MulSub(x, y, product)};
  } else {
    const auto a = split_mantissa(d, x);
    const auto b = split_mantissa(d, y);
    auto error = hn::MulSub(a.high, b.high, product);
    error = hn::MulAdd(a.high, b.low, error);
    error = hn::MulAdd(a.low, b.high, error);
    return {product, hn::MulAdd(a.low, b.low, error)};
  }
}

// from - x y, which is exact on every target where that difference is representable and the
// product is 0 or close to `from`.
template <class D>
HWY_INLINE hn::Vec<D> subtract_product([[maybe_unused]] D d, hn::Vec<D> from, hn::Vec<D> x,
                                       hn::Vec<D> y) {
  if constexpr (kHasFma) {
    return hn::NegMulAdd(x, y, from);
  } else {
    const auto product = exact_product(d, x, y);
    return hn::Sub(hn::Sub(from, product.high), product.low);
  }
}

}  // namespace detail

}  // namespace opsmith::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
