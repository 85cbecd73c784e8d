// Loads and stores of float16 and bfloat16 as float lanes. Pointers need no vector alignment.
// Loads are exact. Stores round to nearest even, and a NaN stays a NaN.

#if defined(OPSMITH_KERNELS_CPU_SIMD_HALF_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_SIMD_HALF_INL_H_
#undef OPSMITH_KERNELS_CPU_SIMD_HALF_INL_H_
#else
#define OPSMITH_KERNELS_CPU_SIMD_HALF_INL_H_
#endif

#include <opsmith/kernels/cpu/simd/math/lanes-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace half_detail {

// Elsewhere Highway emulates float16, and its version 1.0 mishandles infinities and rounding.
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET < HWY_EMU128)
inline constexpr bool kHasFloat16 = true;
#else
inline constexpr bool kHasFloat16 = false;
#endif

using math::detail::bit_pattern;
using math::detail::Bits;
using math::detail::to_bits;

// float16 has 13 fewer mantissa bits than float, and an exponent bias that is 112 less.
inline constexpr int kDroppedBits = 13;
inline constexpr uint32_t kBiasDifference = 112u << 23;

// A constant that on AVX-512 is read from memory. GCC would build it from a general register at
// each use, which takes two operations of the vector units.
template <uint32_t kPattern, class D>
HWY_INLINE Bits<D> stored_pattern(D) {
  static constexpr uint32_t kStored = kPattern;
  const uint32_t* address = &kStored;
  if constexpr (math::detail::kIsAvx512) __asm__("" : "+r"(address));
  return hn::Set(hn::RebindToUnsigned<D>(), *address);
}

// Each 16-bit value in the upper half of a lane, over zeros.
template <class D>
HWY_INLINE Bits<D> load_upper_halves(D, const uint16_t* from) {
  const auto narrow = hn::LoadU(hn::Rebind<uint16_t, D>(), from);
  return hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), narrow));
}

template <class D>
HWY_INLINE hn::Vec<hn::Rebind<uint16_t, D>> upper_halves(D, Bits<D> bits) {
  // Signed saturation is the narrowing that every target has, and these values fit.
  const hn::Rebind<int16_t, D> di16;
  const hn::Rebind<uint16_t, D> du16;
  const auto halves = hn::ShiftRight<16>(hn::BitCast(hn::RebindToSigned<D>(), bits));
  return hn::BitCast(du16, hn::DemoteTo(di16, halves));
}

// Whether two vectors can be narrowed into one.
template <class D>
inline constexpr bool kPacks = hn::MaxLanes(D()) >= 4 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;

template <class D>
using Halves = hn::Vec<hn::Repartition<uint16_t, D>>;

template <class D>
HWY_INLINE Halves<D> pack_upper_halves(D, Bits<D> first, Bits<D> second) {
  const hn::Repartition<uint16_t, D> d16;
  return ConcatOdd(d16, hn::BitCast(d16, second), hn::BitCast(d16, first));
}

// Rounds to nearest even, given the upper and the lower halves of the floats. In this form each
// operation serves two vectors.
template <class D>
HWY_INLINE Halves<D> round_halves(D d, Halves<D> upper, Halves<D> lower) {
  const hn::Repartition<uint16_t, D> d16;
  const auto one = hn::BitCast(d16, stored_pattern<0x00010001>(d));
  const auto tie = hn::BitCast(d16, stored_pattern<0x80008000>(d));
  const auto rounds_up = hn::Gt(hn::OrAnd(lower, upper, one), tie);
  if constexpr (math::detail::kIsAvx512) {
    return hn::IfThenElse(rounds_up, hn::Add(upper, one), upper);
  } else {
    return hn::Sub(upper, hn::VecFromMask(d16, rounds_up));
  }
}

// Adds what makes dropping the lowest kCount bits round to nearest even.
template <int kCount, class D>
HWY_INLINE Bits<D> add_rounding(D d, Bits<D> bits) {
  const auto is_odd = hn::ShiftRight<31>(hn::ShiftLeft<31 - kCount>(bits));
  return hn::Add(hn::Add(bits, bit_pattern(d, (1u << (kCount - 1)) - 1)), is_odd);
}

// Rounding to bfloat16 could carry a NaN's payload into its sign, or leave none of it.
template <class D>
HWY_INLINE hn::Vec<D> clear_nan_payload(D d, hn::Vec<D> x) {
  return hn::IfThenElse(hn::Eq(x, x), x, hn::Set(d, __builtin_nanf("")));
}

template <class D>
HWY_INLINE void clear_nan_payloads(D d, hn::Vec<D>& first, hn::Vec<D>& second) {
#if HWY_MAJOR == 1 && HWY_MINOR < 2
  const auto suspects = hn::IsNaN(hn::Add(first, second));
#else
  const auto suspects = hn::IsEitherNaN(first, second);
#endif
  if (HWY_UNLIKELY(!hn::AllFalse(d, suspects))) {
    first = clear_nan_payload(d, first);
    second = clear_nan_payload(d, second);
  }
}

// The result is in the upper half of each lane.
template <class D>
HWY_INLINE Bits<D> encode_float16(D d, hn::Vec<D> x) {
  const hn::RebindToUnsigned<D> du;
  // 2^16 comes out as the encoding of infinity.
  const auto magnitude = hn::Min(hn::Abs(x), hn::Set(d, 0x1p16f));
  const auto rebiased = hn::Sub(to_bits(d, magnitude), bit_pattern(d, kBiasDifference));
  const auto normal = hn::ShiftLeft<16 - kDroppedBits>(add_rounding<kDroppedBits>(d, rebiased));

  // Floats just above 1/2 are 2^-24 apart, as float16's subnormals are, so the sum rounds to one.
  const auto subnormal = hn::ShiftLeft<16>(to_bits(d, hn::Add(magnitude, hn::Set(d, 0.5f))));

  const auto is_subnormal = hn::RebindMask(du, hn::Lt(magnitude, hn::Set(d, 0x1p-14f)));
  const auto is_number = hn::RebindMask(du, hn::Eq(x, x));
  auto bits = hn::IfThenElse(is_subnormal, subnormal, normal);
  bits = hn::IfThenElse(is_number, bits, bit_pattern(d, 0x7E000000));
  return hn::Or(bits, to_bits(d, math::detail::sign_bit(d, x)));
}

// Takes the float16 in the upper half of each lane.
template <class D>
HWY_INLINE hn::Vec<D> decode_float16(D d, Bits<D> bits) {
  const auto aligned = hn::ShiftRight<16 - kDroppedBits>(hn::And(bits, bit_pattern(d, 0x7FFF0000)));
  const auto normal = hn::BitCast(d, hn::Add(aligned, bit_pattern(d, kBiasDifference)));

  // Read as a normal number, a subnormal s comes out as (s + 2^-14) / 2.
  const auto smallest_normal = hn::Set(d, 0x1p-14f);
  const auto subnormal = hn::Sub(hn::Add(normal, normal), smallest_normal);
  const auto not_finite = hn::Or(normal, hn::Set(d, __builtin_inff()));

  auto magnitude = hn::IfThenElse(hn::Lt(normal, smallest_normal), subnormal, normal);
  magnitude = hn::IfThenElse(hn::Lt(normal, hn::Set(d, 0x1p16f)), magnitude, not_finite);
  return hn::CopySignToAbs(magnitude, hn::BitCast(d, bits));
}

}  // namespace half_detail

template <class D>
HWY_INLINE hn::Vec<D> load_float16(D d, const uint16_t* from) {
  if constexpr (half_detail::kHasFloat16) {
    const auto bits = hn::LoadU(hn::Rebind<uint16_t, D>(), from);
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
  } else {
    return half_detail::decode_float16(d, half_detail::load_upper_halves(d, from));
  }
}

template <class D>
HWY_INLINE hn::Vec<D> load_bfloat16(D d, const uint16_t* from) {
  return hn::BitCast(d, half_detail::load_upper_halves(d, from));
}

// What store_float16 stores.
template <class D>
HWY_INLINE hn::Vec<hn::Rebind<uint16_t, D>> narrow_to_float16([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (half_detail::kHasFloat16) {
    return hn::BitCast(hn::Rebind<uint16_t, D>(), hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), x));
  } else {
    return half_detail::upper_halves(d, half_detail::encode_float16(d, x));
  }
}

template <class D>
HWY_INLINE void store_float16(D d, hn::Vec<D> x, uint16_t* to) {
  hn::StoreU(narrow_to_float16(d, x), hn::Rebind<uint16_t, D>(), to);
}

template <class D>
HWY_INLINE void store_bfloat16(D d, hn::Vec<D> x, uint16_t* to) {
  using namespace half_detail;
  const auto rounded = add_rounding<16>(d, to_bits(d, clear_nan_payload(d, x)));
  hn::StoreU(upper_halves(d, rounded), hn::Rebind<uint16_t, D>(), to);
}

// These cover `first` and then `second`, and share the work between them.

template <class D>
HWY_INLINE void load_bfloat16(D d, const uint16_t* from, hn::Vec<D>& first, hn::Vec<D>& second) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if constexpr (hn::MaxLanes(D()) == 16) {
    // One shuffle both spreads the values and clears the halves below them.
    constexpr __mmask32 kUpperHalves = 0xAAAAAAAA;
    const hn::RebindToUnsigned<D> du;
    const __m512i values = _mm512_loadu_si512(from);
    const __m512i low = hn::ShiftLeft<16>(hn::Iota(du, 0)).raw;
    const __m512i high = hn::ShiftLeft<16>(hn::Iota(du, 16)).raw;
    first.raw = _mm512_castsi512_ps(_mm512_maskz_permutexvar_epi16(kUpperHalves, low, values));
    second.raw = _mm512_castsi512_ps(_mm512_maskz_permutexvar_epi16(kUpperHalves, high, values));
    return;
  }
#endif
  first = load_bfloat16(d, from);
  second = load_bfloat16(d, from + hn::Lanes(d));
}

// What store_bfloat16 stores. Needs at least four lanes.
template <class D>
HWY_INLINE half_detail::Halves<D> pack_bfloat16(D d, hn::Vec<D> first, hn::Vec<D> second) {
  using namespace half_detail;
  clear_nan_payloads(d, first, second);
  if constexpr (math::detail::kIsAvx512) {
    const hn::Repartition<uint16_t, D> d16;
    return round_halves(d, pack_upper_halves(d, to_bits(d, first), to_bits(d, second)),
                        ConcatEven(d16, hn::BitCast(d16, second), hn::BitCast(d16, first)));
  } else {
    // Here packing takes several shuffles, so it is done only once.
    return pack_upper_halves(d, add_rounding<16>(d, to_bits(d, first)),
                             add_rounding<16>(d, to_bits(d, second)));
  }
}

template <class D>
HWY_INLINE void store_float16(D d, hn::Vec<D> first, hn::Vec<D> second, uint16_t* to) {
  using namespace half_detail;
  if constexpr (kHasFloat16 || !kPacks<D>) {
    store_float16(d, first, to);
    store_float16(d, second, to + hn::Lanes(d));
  } else {
    hn::StoreU(pack_upper_halves(d, encode_float16(d, first), encode_float16(d, second)),
               hn::Repartition<uint16_t, D>(), to);
  }
}

template <class D>
HWY_INLINE void store_bfloat16(D d, hn::Vec<D> first, hn::Vec<D> second, uint16_t* to) {
  if constexpr (half_detail::kPacks<D>) {
    hn::StoreU(pack_bfloat16(d, first, second), hn::Repartition<uint16_t, D>(), to);
  } else {
    store_bfloat16(d, first, to);
    store_bfloat16(d, second, to + hn::Lanes(d));
  }
}

// These cover two vectors' worth of elements: one vector has the even ones, the other the odd. That
// needs no shuffles, since each element stays in its 32-bit lane.

template <class D>
HWY_INLINE void load_even_odd_bfloat16(D d, const uint16_t* from, hn::Vec<D>& even,
                                       hn::Vec<D>& odd) {
  const hn::Repartition<uint16_t, D> d16;
  const auto pairs = hn::BitCast(hn::RebindToUnsigned<D>(), hn::LoadU(d16, from));
  even = hn::BitCast(d, hn::ShiftLeft<16>(pairs));
  odd = hn::BitCast(d, hn::And(pairs, half_detail::stored_pattern<0xFFFF0000>(d)));
}

template <class D>
HWY_INLINE half_detail::Halves<D> pack_even_odd_bfloat16(D d, hn::Vec<D> even, hn::Vec<D> odd) {
  using namespace half_detail;
  const hn::Repartition<uint16_t, D> d16;
  clear_nan_payloads(d, even, odd);
  const auto even_down = hn::ShiftRight<16>(to_bits(d, even));
  const auto odd_up = hn::ShiftLeft<16>(to_bits(d, odd));
  if constexpr (math::detail::kIsAvx512) {
    // A blend would need a mask register here, and OrAnd is one operation.
    const auto upper = hn::OrAnd(even_down, to_bits(d, odd), stored_pattern<0xFFFF0000>(d));
    const auto lower = hn::OrAnd(odd_up, to_bits(d, even), stored_pattern<0x0000FFFF>(d));
    return round_halves(d, hn::BitCast(d16, upper), hn::BitCast(d16, lower));
  } else {
    return round_halves(d, hn::OddEven(hn::BitCast(d16, odd), hn::BitCast(d16, even_down)),
                        hn::OddEven(hn::BitCast(d16, odd_up), hn::BitCast(d16, even)));
  }
}

}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
