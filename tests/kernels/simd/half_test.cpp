// Conversions between float and the 16-bit formats, on every target.
#include <gtest/gtest.h>

#include "tests/kernels/simd/half_format.h"
#include "tests/kernels/simd/primitives.h"
#include "tests/kernels/simd/samples.h"

namespace opsmith::simd_test {
namespace {

void check_stores(const HalfFormat& format, const std::vector<float>& values) {
  constexpr uint16_t kGuard = 0xABCD;
  std::vector<double> expected;
  for (const float value : values) {
    expected.push_back(format.round(value));
  }

  for (const Target& target : targets()) {
    const HalfKernels& kernels = target.*format.kernels;
    for (const auto store : {kernels.store, kernels.store_pairs}) {
      // The leading guard also misaligns the destination.
      std::vector<uint16_t> stored(values.size() + 2, kGuard);
      store(values.data(), stored.data() + 1, values.size());
      ASSERT_EQ(stored.front(), kGuard);
      ASSERT_EQ(stored.back(), kGuard);
      for (size_t i = 0; i < values.size(); ++i) {
        ASSERT_TRUE(identical(format.decode(stored[i + 1]), expected[i]))
            << format.name << " on " << target.name << ": " << std::hex
            << std::bit_cast<uint32_t>(values[i]) << " became " << stored[i + 1];
      }
    }
  }
}

TEST(SimdHalves, EveryValueLoadsExactlyFromAnUnalignedAddress) {
  std::vector<uint16_t> memory = every_half();
  memory.insert(memory.begin(), 0);
  const uint16_t* halves = memory.data() + 1;
  for (const HalfFormat& format : kHalfFormats) {
    for (const Target& target : targets()) {
      std::vector<float> loaded(1 << 16);
      (target.*format.kernels).load(halves, loaded.data(), loaded.size());
      for (size_t i = 0; i < loaded.size(); ++i) {
        ASSERT_TRUE(identical<double>(loaded[i], format.decode(halves[i])))
            << format.name << " on " << target.name << ": " << std::hex << halves[i] << " became "
            << loaded[i];
      }
    }
  }
}

// Both formats drop at least 13 bits. So the multiples of 2^12 hold every value and every tie, and
// their neighbours lie on each side of every decision, NaNs with only low payload bits included.
TEST(SimdHalves, EveryValueAndTieAndItsNeighboursRoundToNearestEven) {
  for (const uint32_t offset : {0u, 1u, 0xFFFu}) {
    std::vector<float> values;
    for (uint32_t i = 0; i < 1 << 20; ++i) {
      values.push_back(std::bit_cast<float>(i << 12 | offset));
    }
    for (const HalfFormat& format : kHalfFormats) {
      check_stores(format, values);
    }
  }
}

TEST(SimdHalves, RandomFloatsRoundToNearestEven) {
  for (const HalfFormat& format : kHalfFormats) {
    check_stores(format, sample<float>(1, full_sweeps() ? 1 << 22 : 1 << 16, 0).x);
  }
}

}  // namespace
}  // namespace opsmith::simd_test
