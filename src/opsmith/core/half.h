// The two 16-bit floating types, as single values. Kernels convert whole vectors instead.
#pragma once

#include <bit>
#include <cstdint>

namespace opsmith {
namespace detail {

/// `value` as a float, rounded to odd: rounding that again to 16 bits equals rounding once.
inline float narrow_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (static_cast<double>(nearest) == value || value != value) return nearest;
  auto bits = std::bit_cast<uint32_t>(nearest);
  if (__builtin_fabs(static_cast<double>(nearest)) > __builtin_fabs(value)) --bits;
  return std::bit_cast<float>(bits | 1U);
}

}  // namespace detail

/// IEEE binary16. Conversions round to nearest even.
struct Float16 {
  uint16_t bits;

  Float16() = default;
  explicit Float16(double value) : Float16(detail::narrow_to_odd(value)) {}

  explicit Float16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7FFFFFFFU;
    uint32_t half = 0;
    if (magnitude > 0x7F800000U) {
      half = 0x7E00U;
    } else if (magnitude >= 0x477FF000U) {  // 65520, halfway from the largest value to 2^16
      half = 0x7C00U;
    } else if (magnitude < 0x38800000U) {
      // Below 2^-14 the spacing is 2^-24, as it is for floats just above 0.5: the sum rounds.
      half = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7FFU;
    } else {
      half = (magnitude - kExponentShift + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    }
    bits = static_cast<uint16_t>(half | ((word >> 16) & 0x8000U));
  }

  operator float() const {
    const uint32_t magnitude = bits & 0x7FFFU;
    uint32_t word = (magnitude << 13) + kExponentShift;
    if (magnitude >= 0x7C00U) word += kExponentShift;
    if (magnitude < 0x400U)
      word = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>(word | (static_cast<uint32_t>(bits & 0x8000U) << 16));
  }

 private:
  static constexpr uint32_t kExponentShift = (127U - 15U) << 23;  // the difference of the biases
};

/// The upper half of a float. Conversions round to nearest even.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(double value) : BFloat16(detail::narrow_to_odd(value)) {}

  explicit BFloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = word + 0x7FFFU + ((word >> 16) & 1U);
    bits = static_cast<uint16_t>((value != value ? word | 0x400000U : rounded) >> 16);
  }

  operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

}  // namespace opsmith
