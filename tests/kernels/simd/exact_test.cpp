// Results that leave no room for rounding: all integer arithmetic, and exact powers and logarithms.
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/kernels/simd/primitives.h"
#include "tests/kernels/simd/samples.h"

namespace opsmith::simd_test {
namespace {

template <class T>
void expect_results(const char* primitive, const Arguments<T>& arguments,
                    const std::vector<T>& expected) {
  for (const Target& target : targets()) {
    const std::vector<T> actual = target.run(primitive, arguments.x, arguments.y);
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_EQ(actual[i], expected[i])
          << primitive << "(" << arguments.x[i] << ", " << arguments.y[i] << ") in "
          << 8 * sizeof(T) << " bits on " << target.name;
    }
  }
}

// Wide enough that no reference overflows. Narrowing it is the wraparound.
__extension__ using Big = __int128;

template <class T>
void check_integers_of_type(const char* primitive, Big (*reference)(Big x, Big y)) {
  Arguments<T> arguments = special_pairs<T>();
  Sampler<T> random(0);
  const auto any_width = [&] {
    const T bits = random.any_bits();
    return bits >> random.below(8 * sizeof(T));
  };
  while (arguments.size() < (full_sweeps() ? 1 << 18 : 1 << 14)) {
    const T x = any_width();
    arguments.add(x, any_width());
  }

  std::vector<T> expected;
  for (size_t i = 0; i < arguments.size(); ++i) {
    expected.push_back(static_cast<T>(reference(arguments.x[i], arguments.y[i])));
  }
  expect_results(primitive, arguments, expected);
}

void check_integers(const char* primitive, Big (*reference)(Big x, Big y)) {
  check_integers_of_type<int32_t>(primitive, reference);
  check_integers_of_type<int64_t>(primitive, reference);
}

Big python_remainder(Big x, Big y) { return y == 0 ? 0 : (x % y + y) % y; }

Big wrapping_power(Big x, Big y) {
  if (y < 0) return x == 1 || x == -1 ? wrapping_power(x, -y) : 0;
  if (y == 0) return 1;
  const auto root = static_cast<uint64_t>(wrapping_power(x, y / 2));
  return root * root * static_cast<uint64_t>(y % 2 == 1 ? x : 1);
}

TEST(SimdIntegers, ArithmeticWrapsAround) {
  check_integers("mul", [](Big x, Big y) { return x * y; });
  check_integers("neg", [](Big x, Big) { return -x; });
  check_integers("abs", [](Big x, Big) { return x < 0 ? -x : x; });
  check_integers("pow", wrapping_power);
}

TEST(SimdIntegers, DivisionRoundsAsNamedAndNeverTraps) {
  check_integers("trunc_divide", [](Big x, Big y) { return y == 0 ? 0 : x / y; });
  check_integers("fmod", [](Big x, Big y) { return y == 0 ? 0 : x % y; });
  check_integers("remainder", python_remainder);
  check_integers("floor_divide",
                 [](Big x, Big y) { return y == 0 ? 0 : (x - python_remainder(x, y)) / y; });
}

TEST(SimdIntegers, AreOrderedAsSignedNumbers) {
  check_integers("eq", [](Big x, Big y) -> Big { return x == y; });
  check_integers("ne", [](Big x, Big y) -> Big { return x != y; });
  check_integers("lt", [](Big x, Big y) -> Big { return x < y; });
  check_integers("le", [](Big x, Big y) -> Big { return x <= y; });
  check_integers("gt", [](Big x, Big y) -> Big { return x > y; });
  check_integers("ge", [](Big x, Big y) -> Big { return x >= y; });
  check_integers("sign", [](Big x, Big) -> Big { return (x > 0) - (x < 0); });
  check_integers("minimum", [](Big x, Big y) { return std::min(x, y); });
  check_integers("maximum", [](Big x, Big y) { return std::max(x, y); });
}

TEST(SimdIntegers, AreWholeAndFinite) {
  for (const char* rounding : {"floor", "ceil", "trunc", "round"}) {
    check_integers(rounding, [](Big x, Big) { return x; });
  }
  check_integers("isnan", [](Big, Big) -> Big { return false; });
  check_integers("isinf", [](Big, Big) -> Big { return false; });
  check_integers("isfinite", [](Big, Big) -> Big { return true; });
}

template <class T>
class SimdFloats : public testing::Test {};

using FloatTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(SimdFloats, FloatTypes, );

TYPED_TEST(SimdFloats, PowersOfTwoAreExact) {
  using Limits = std::numeric_limits<TypeParam>;
  Arguments<TypeParam> exponents, powers;
  for (int n = Limits::min_exponent - Limits::digits; n < Limits::max_exponent; ++n) {
    exponents.add(n);
    powers.add(std::ldexp(TypeParam{1}, n));
  }
  expect_results("exp2", exponents, powers.x);
  expect_results("log2", powers, exponents.x);
}

TYPED_TEST(SimdFloats, Log10OfAPowerOfTenIsWhole) {
  Arguments<TypeParam> powers;
  std::vector<TypeParam> exponents;
  for (int n = 0; n <= std::numeric_limits<TypeParam>::max_exponent10; ++n) {
    powers.add(static_cast<TypeParam>(std::pow(10.0L, n)));
    exponents.push_back(n);
  }
  expect_results("log10", powers, exponents);
}

TYPED_TEST(SimdFloats, PowIsExactOnWholeNumbersThatFit) {
  const TypeParam limit = 2 / std::numeric_limits<TypeParam>::epsilon();
  Arguments<TypeParam> arguments;
  std::vector<TypeParam> powers;
  for (int base = 2; base < 4096; ++base) {
    TypeParam power = base;
    for (int n = 1; power < limit; ++n) {
      arguments.add(base, n);
      powers.push_back(power);
      power *= base;
    }
    arguments.add(base * base, 0.5);
    powers.push_back(base);
  }
  expect_results("pow", arguments, powers);
}

}  // namespace
}  // namespace opsmith::simd_test
