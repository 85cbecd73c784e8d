// The blocks that hold a tensor's header and small data. Each thread keeps a few freed ones of each
// size, since malloc and free would take a third of a tiny op's time.
#pragma once

#include <opsmith/core/poison.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace opsmith::detail {

/// A block's size is a whole number of these.
inline constexpr size_t kBlockUnit = 64;
inline constexpr size_t kMaxBlockUnits = 74;

constexpr uint8_t block_units(size_t bytes) {
  return static_cast<uint8_t>((bytes + kBlockUnit - 1) / kBlockUnit);
}

/// The freed blocks of one size. All of a thread's shelves together hold less than 1 MiB.
struct Shelf {
  static constexpr size_t kCapacity = 4;
  size_t count;
  void* blocks[kCapacity];
};

/// Indexed by size. Null before the thread's first block and after its end.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Shelf* this_thread_shelves;

void* allocate_fresh_block(uint8_t units);

inline void* allocate_block(uint8_t units) {
  Shelf* shelves = this_thread_shelves;
  if (shelves == nullptr || shelves[units].count == 0) return allocate_fresh_block(units);
  void* block = shelves[units].blocks[--shelves[units].count];
  ASAN_UNPOISON_MEMORY_REGION(block, units * kBlockUnit);
  return block;
}

/// Any thread may free a block.
inline void free_block(void* block, uint8_t units) noexcept {
  Shelf* shelves = this_thread_shelves;
  if (shelves == nullptr || shelves[units].count == Shelf::kCapacity) return std::free(block);
  ASAN_POISON_MEMORY_REGION(block, units * kBlockUnit);
  shelves[units].blocks[shelves[units].count++] = block;
}

}  // namespace opsmith::detail
