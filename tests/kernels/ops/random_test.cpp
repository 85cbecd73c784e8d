#include <opsmith/core/random_stream.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <thread>

#include "support.h"

namespace opsmith::test {
namespace {

using Words = std::vector<uint32_t>;

Words words_of(RandomBlock block) { return {std::begin(block.words), std::end(block.words)}; }

/// What any back end must draw: Box and Muller's transform of each pair of words.
Values reference_normal(RandomStream stream, int64_t count, DType dtype) {
  Values samples;
  const auto add_pair = [&](uint64_t radius_word, uint64_t angle_word, int bits) {
    double uniform = std::ldexp(static_cast<double>(radius_word >> 1) + 0.5, 1 - bits);
    if (bits == 32) uniform = static_cast<float>(uniform);
    const double radius = std::sqrt(-2 * std::log(uniform));
    const double angle = 2 * std::numbers::pi * std::ldexp(static_cast<double>(angle_word), -bits);
    samples.push_back(radius * std::cos(angle));
    samples.push_back(radius * std::sin(angle));
  };
  for (uint64_t index = 0; std::ssize(samples) < count; ++index) {
    const auto [w] = stream.block(index);
    if (dtype == DType::Float64) {
      add_pair(w[0] | uint64_t{w[1]} << 32, w[2] | uint64_t{w[3]} << 32, 64);
    } else {
      add_pair(w[0], w[1], 32);
      add_pair(w[2], w[3], 32);
    }
  }
  samples.resize(count);
  return samples;
}

// The known answers that come with the authors' Random123 library.
TEST(Philox, GivesThePublishedAnswers) {
  EXPECT_EQ(words_of(Philox::block({{0, 0, 0, 0}}, 0)),
            (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words_of(Philox::block({{~0U, ~0U, ~0U, ~0U}}, ~uint64_t{0})),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(words_of(Philox::block({{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}},
                                   0x299f31d0'a4093822)),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(RandomStream, GivesEachThreadCountersOfItsOwn) {
  manual_seed(5);
  std::vector<uint64_t> counters(4000);
  {
    std::vector<std::jthread> threads;
    for (size_t thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&counters, thread] {
        for (size_t i = thread; i < counters.size(); i += 4) {
          counters[i] = reserve_random_blocks(3).first_counter;
        }
      });
    }
  }
  std::ranges::sort(counters);
  for (size_t i = 0; i < counters.size(); ++i) {
    ASSERT_EQ(counters[i], 3 * i);
  }
}

class Randn : public SimdTest {};
INSTANTIATE_TEST_SUITE_P(, Randn, testing::ValuesIn(simd_targets()), simd_target_name);

TEST_P(Randn, TransformsTheBlocksOfItsStream) {
  constexpr uint64_t kSeed = 0xFEDCBA98'FFFFFFF0;
  constexpr uint64_t kJustBelowACarry = 0xFFFFFFFF - 20;
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    for (const int64_t count : {1, 2, 5, 64, 513, 1501}) {
      manual_seed(kSeed);
      reserve_random_blocks(kJustBelowACarry);
      const Values expected = reference_normal({kSeed, kJustBelowACarry}, count, dtype);
      // Near a radius of 0, the square root magnifies the rounding of the uniform number.
      EXPECT_TRUE(is_close(randn({count}, dtype), expected, 0, 64 * epsilon(dtype)));
    }
  }
}

TEST_P(Randn, RoundsFloat32SamplesTo16Bits) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    manual_seed(1);
    const Tensor wide = randn({3, 333});
    manual_seed(1);
    const Tensor narrow = randn({3, 333}, dtype);
    EXPECT_EQ(narrow.dtype(), dtype);
    EXPECT_TRUE(is_close(narrow, values_of(wide.to(dtype)), 0));
  }
}

TEST_P(Randn, DoesNotDependOnTheThreadCount) {
  expect_same_on_any_thread_count([] {
    manual_seed(2);
    return randn({60'001});
  });
}

TEST(RandnSamples, FollowTheNormalDistribution) {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    manual_seed(3);
    Values samples = values_of(randn({50'000}, dtype));
    std::ranges::sort(samples);
    const auto count = static_cast<double>(samples.size());
    double distance = 0;
    for (size_t i = 0; i < samples.size(); ++i) {
      const double probability = std::erfc(-samples[i] / std::numbers::sqrt2) / 2;
      distance = std::max(distance, std::abs(probability - static_cast<double>(i) / count));
    }
    EXPECT_LT(distance, 1.95 / std::sqrt(count));  // Kolmogorov and Smirnov's bound for p = 0.001
  }
}

TEST(RandnSamples, CarryOnFromTheLastDrawUntilReseeded) {
  manual_seed(4);
  const Values both = values_of(randn({16}));
  manual_seed(4);
  EXPECT_EQ(values_of(randn({7})), Values(both.begin(), both.begin() + 7));
  EXPECT_EQ(randn({0, 2}).numel(), 0);
  EXPECT_TRUE(randn({9}, std::nullopt, kMeta).device().is_meta());
  EXPECT_EQ(values_of(randn({8})), Values(both.begin() + 8, both.end()));
  manual_seed(5);
  EXPECT_NE(values_of(randn({16})), both);
}

TEST(RandnRule, MakesFloatsOnly) {
  EXPECT_EQ(describe(randn({})), "float32[]");
  EXPECT_THROW(randn({2}, DType::Int32), TypeError);
}

}  // namespace
}  // namespace opsmith::test
