// The source of random numbers. It is counter-based: a block of bits is a function of the seed and
// a counter alone, so any thread of any back end can compute any element of a draw.
#pragma once

#include <opsmith/core/export.h>

#include <cstdint>

namespace opsmith::inline kernel_detail {

/// 128 random bits, or the counter that they come from.
struct RandomBlock {
  uint32_t words[4];
};

/// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
struct Philox {
  static constexpr int kRounds = 10;
  static constexpr uint32_t kMultiplier0 = 0xD2511F53;
  static constexpr uint32_t kMultiplier1 = 0xCD9E8D57;
  static constexpr uint32_t kKeyStep0 = 0x9E3779B9;
  static constexpr uint32_t kKeyStep1 = 0xBB67AE85;

  static constexpr uint32_t low(uint64_t value) { return static_cast<uint32_t>(value); }
  static constexpr uint32_t high(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

  static constexpr RandomBlock block(RandomBlock counter, uint64_t key) {
    RandomBlock state = counter;
    for (uint32_t round = 0; round < kRounds; ++round) {
      const uint64_t product0 = uint64_t{kMultiplier0} * state.words[0];
      const uint64_t product1 = uint64_t{kMultiplier1} * state.words[2];
      state = {{high(product1) ^ state.words[1] ^ (low(key) + round * kKeyStep0), low(product1),
                high(product0) ^ state.words[3] ^ (high(key) + round * kKeyStep1), low(product0)}};
    }
    return state;
  }
};

/// The blocks that one call of a kernel may use.
struct RandomStream {
  uint64_t seed;
  uint64_t first_counter;

  constexpr RandomBlock block(uint64_t index) const {
    const uint64_t counter = first_counter + index;
    return Philox::block({{Philox::low(counter), Philox::high(counter), 0, 0}}, seed);
  }
};

/// Takes the next `blocks` counters, which no other call gets. Any thread may call it.
OPSMITH_API RandomStream reserve_random_blocks(uint64_t blocks);

}  // namespace opsmith::inline kernel_detail
