// Where a kernel gets its random blocks, such that each replay of a graph draws new ones.
#pragma once

#include <opsmith/core/random_stream.h>

namespace opsmith::cuda {

/// A kernel's argument.
struct RandomSource {
  RandomStream reserved = {};
  /// In a graph: the blocks of the whole replay, on the device. `reserved` counts from their first.
  const RandomStream* replay = nullptr;

  /// Only a kernel may call this.
  constexpr RandomStream stream() const {
    if (replay == nullptr) return reserved;
    return {replay->seed, replay->first_counter + reserved.first_counter};
  }
};

/// `reserve_random_blocks` for a kernel on the active stream. Throws in another library's capture.
OPSMITH_API RandomSource reserve_random_source(uint64_t blocks);

/// Queues a write of `value` to the device's memory.
void store_random_stream(RandomStream* to, RandomStream value);

}  // namespace opsmith::cuda
