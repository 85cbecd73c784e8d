// The two 16-bit formats, written from their definitions with none of the kernels' bit tricks.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/kernels/simd/primitives.h"

namespace opsmith::simd_test {

struct HalfFormat {
  const char* name;
  int mantissa_bits;
  int bias;
  HalfKernels Target::* kernels;

  double decode(uint16_t bits) const {
    const int exponent = (bits & 0x7FFF) >> mantissa_bits;
    const int unit = 1 << mantissa_bits;
    const int fraction = bits % unit;
    const int significand = exponent == 0 ? fraction : unit + fraction;
    double magnitude = std::ldexp(significand, std::max(exponent, 1) - bias - mantissa_bits);
    if (exponent == 2 * bias + 1) magnitude = fraction == 0 ? INFINITY : NAN;
    return bits & 0x8000 ? -magnitude : magnitude;
  }

  // The nearest value of the format, ties to even.
  double round(double x) const {
    if (!std::isfinite(x)) return x;
    const int last_place = std::max(std::ilogb(x), 1 - bias) - mantissa_bits;
    const double rounded = std::ldexp(std::nearbyint(std::ldexp(x, -last_place)), last_place);
    return std::ilogb(rounded) > bias ? std::copysign(INFINITY, x) : rounded;
  }
};

inline constexpr HalfFormat kHalfFormats[] = {
    {"float16", 10, 15, &Target::float16},
    {"bfloat16", 7, 127, &Target::bfloat16},
};

inline std::vector<uint16_t> every_half() {
  std::vector<uint16_t> result(1 << 16);
  std::iota(result.begin(), result.end(), uint16_t{0});
  return result;
}

}  // namespace opsmith::simd_test
