// Every floating-point primitive against its reference, on every target.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>

#include "tests/kernels/simd/half_format.h"
#include "tests/kernels/simd/primitives.h"
#include "tests/kernels/simd/references.h"
#include "tests/kernels/simd/samples.h"

namespace opsmith::simd_test {
namespace {

constexpr size_t kBatchSize = 1 << 16;

// The spacing of T's values around x.
template <class T>
Wide<T> ulp(Wide<T> x) {
  using Limits = std::numeric_limits<T>;
  const int exponent = std::clamp(std::ilogb(x), Limits::min_exponent - 1, Limits::max_exponent);
  return std::ldexp(Wide<T>(Limits::epsilon()), exponent);
}

// Infinite for a wrong sign, and for a missing or spurious NaN, infinity or exact zero.
template <class T>
double error_in_ulps(T actual, Wide<T> expected, Wide<T> unit) {
  const T rounded = static_cast<T>(expected);
  if (expected == 0 || !std::isfinite(rounded) || !std::isfinite(actual)) {
    return identical(actual, rounded) ? 0 : INFINITY;
  }
  if (std::signbit(actual) != std::signbit(rounded)) return INFINITY;
  return static_cast<double>(std::abs(actual - expected) / unit);
}

template <class T>
std::string describe(const Target& target, T x, T y, T actual, Wide<T> expected) {
  char text[200];
  std::snprintf(text, sizeof text, "on %s, (%.17g, %.17g) gave %.17g for %.21Lg",
                target.name.c_str(), double{x}, double{y}, double{actual},
                static_cast<long double>(expected));
  return text;
}

// The worst error of one primitive on each target.
template <class T>
class WorstErrors {
 public:
  explicit WorstErrors(const Reference<T>& reference)
      : reference_(reference), worst_(targets().size()) {}

  void measure(const Arguments<T>& arguments) {
    const auto& [x, y] = arguments;
    std::vector<std::vector<T>> results;
    for (const Target& target : targets()) {
      results.push_back(target.run(reference_.name, x, y));
    }
    for (size_t i = 0; i < x.size(); ++i) {
      const Wide<T> expected = reference_.function(x[i], y[i]);
      const Wide<T> unit = ulp<T>(expected);
      for (size_t t = 0; t < results.size(); ++t) {
        const double error = error_in_ulps(results[t][i], expected, unit);
        if (error <= worst_[t].ulps) continue;
        worst_[t] = {error, describe(targets()[t], x[i], y[i], results[t][i], expected)};
      }
    }
  }

  void expect_allowed() const {
    for (const Worst& worst : worst_) {
      EXPECT_LE(worst.ulps, reference_.allowed_ulps) << worst.description;
    }
  }

  void print() const {
    std::printf("worst ULP of %s in float%zu:", reference_.name, 8 * sizeof(T));
    for (size_t t = 0; t < worst_.size(); ++t) {
      std::printf("  %s %.2f", targets()[t].name.c_str(), worst_[t].ulps);
    }
    std::printf("\n");
  }

 private:
  struct Worst {
    double ulps = 0;
    std::string description;
  };

  Reference<T> reference_;
  std::vector<Worst> worst_;
};

template <class T>
void check_sample(const Reference<T>& reference) {
  const bool is_exact = reference.allowed_ulps == 0;
  const int quick_batches = is_exact ? 1 : 4;
  const int full_batches = is_exact ? 8 : 128;
  const int batches = full_sweeps() ? full_batches : quick_batches;

  WorstErrors<T> errors(reference);
  errors.measure(special_pairs<T>());
  errors.measure(edges<T>());
  for (int seed = 0; seed < batches; ++seed) {
    errors.measure(sample<T>(reference.arity, kBatchSize, seed));
  }
  errors.expect_allowed();
  if (!is_exact) errors.print();
}

// Where an argument is zero, infinite or NaN, C leaves no room for error.
template <class T>
void check_special_values(const Reference<T>& reference) {
  const auto is_special = [](T value) { return value == 0 || !std::isfinite(value); };
  const auto [x, y] = special_pairs<T>();
  for (const Target& target : targets()) {
    const std::vector<T> actual = target.run(reference.name, x, y);
    for (size_t i = 0; i < x.size(); ++i) {
      if (!is_special(x[i]) && !(reference.arity == 2 && is_special(y[i]))) continue;
      const Wide<T> expected = reference.function(x[i], y[i]);
      ASSERT_TRUE(identical(actual[i], static_cast<T>(expected)))
          << describe(target, x[i], y[i], actual[i], expected);
    }
  }
}

// A vector full of one argument takes that argument's own path. Among others it may take theirs.
template <class T>
void check_lane_independence(const Reference<T>& reference) {
  const Arguments<T> ordinary = sample<T>(reference.arity, 2048, 0);
  const Arguments<T> special = special_pairs<T>();
  Sampler<T> random(1);
  Arguments<T> mixed, alone;
  for (size_t i = 0; i < ordinary.size(); ++i) {
    const Arguments<T>& source = random.below(4) == 0 ? special : ordinary;
    const size_t index = random.below(source.size());
    mixed.add(source.x[index], source.y[index]);
    alone.x.insert(alone.x.end(), kBlock, source.x[index]);
    alone.y.insert(alone.y.end(), kBlock, source.y[index]);
  }

  for (const Target& target : targets()) {
    const std::vector<T> among_others = target.run(reference.name, mixed.x, mixed.y);
    const std::vector<T> by_itself = target.run(reference.name, alone.x, alone.y);
    for (size_t i = 0; i < alone.size(); ++i) {
      ASSERT_TRUE(identical(among_others[i / kBlock], by_itself[i]))
          << describe(target, alone.x[i], alone.y[i], among_others[i / kBlock], by_itself[i]);
    }
  }
}

// A stored result must be the rounding of some value within the float32 allowance. A binary
// primitive gets every value in each argument, paired at random.
void check_every_half(const Reference<float>& reference, const HalfFormat& format) {
  const std::vector<uint16_t> first = every_half();
  std::vector<uint16_t> second = first;
  std::shuffle(second.begin(), second.end(), std::mt19937_64(0));
  const size_t size = first.size();

  std::vector<double> expected(size);
  for (size_t i = 0; i < size; ++i) {
    expected[i] = reference.function(format.decode(first[i]), format.decode(second[i]));
  }

  size_t most_misrounded = 0;
  for (const Target& target : targets()) {
    const HalfKernels& kernels = target.*format.kernels;
    std::vector<float> x(size), y(size);
    std::vector<uint16_t> stored(size);
    kernels.load(first.data(), x.data(), size);
    kernels.load(second.data(), y.data(), size);
    kernels.store(target.run(reference.name, x, y).data(), stored.data(), size);

    size_t misrounded = 0;
    for (size_t i = 0; i < size; ++i) {
      const double actual = format.decode(stored[i]);
      if (identical(actual, format.round(expected[i]))) continue;
      ++misrounded;
      const double margin = reference.allowed_ulps * ulp<float>(expected[i]);
      ASSERT_TRUE(std::signbit(actual) == std::signbit(expected[i]) &&
                  actual >= format.round(expected[i] - margin) &&
                  actual <= format.round(expected[i] + margin))
          << format.name << " " << describe<float>(target, x[i], y[i], actual, expected[i]);
    }
    most_misrounded = std::max(most_misrounded, misrounded);
  }
  if (reference.allowed_ulps == 0) return;
  std::printf("not the nearest %s for %s: %zu of %zu\n", format.name, reference.name,
              most_misrounded, size);
}

class SimdPrimitive : public testing::TestWithParam<size_t> {
 protected:
  const Reference<float> float32_ = references<float>()[GetParam()];
  const Reference<double> float64_ = references<double>()[GetParam()];
};

TEST_P(SimdPrimitive, IsAccurateInFloat32) { check_sample(float32_); }

TEST_P(SimdPrimitive, IsAccurateInFloat64) {
  if (std::numeric_limits<long double>::digits < 64) GTEST_SKIP() << "long double is too narrow";
  check_sample(float64_);
}

TEST_P(SimdPrimitive, IsAccurateOnEvery16BitValue) {
  for (const HalfFormat& format : kHalfFormats) {
    check_every_half(float32_, format);
  }
}

TEST_P(SimdPrimitive, TreatsZerosInfinitiesAndNanAsCDoes) {
  check_special_values(float32_);
  check_special_values(float64_);
}

TEST_P(SimdPrimitive, IgnoresPositionAndNeighbours) {
  check_lane_independence(float32_);
  check_lane_independence(float64_);
}

INSTANTIATE_TEST_SUITE_P(All, SimdPrimitive, testing::Range(size_t{0}, references<float>().size()),
                         [](const auto& test) { return references<float>()[test.param].name; });

}  // namespace
}  // namespace opsmith::simd_test
