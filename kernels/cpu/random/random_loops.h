// The vector loops of the random factories.
#pragma once

#include <opsmith/core/dtype.h>
#include <opsmith/core/random_stream.h>

namespace opsmith::cpu {

/// An element takes 64 random bits if it is a float64, and otherwise 32.
constexpr int64_t elements_per_random_block(DType dtype) { return dtype == DType::Float64 ? 2 : 4; }

/// A packed tensor to fill. Block `b` of the stream makes the `b`-th group of its elements.
struct RandomDraw {
  RandomStream stream;
  void* out;
  DType dtype;
  int64_t count;
};

/// Fills the elements of blocks [begin, end) with standard normal samples.
void draw_normal(const RandomDraw& draw, int64_t begin, int64_t end);

/// The same with uniform samples in [0, 1).
void draw_uniform(const RandomDraw& draw, int64_t begin, int64_t end);

/// The most blocks that a loop draws at a time. They stay in the cache.
inline constexpr int64_t kBatchBlocks = 128;

/// Writes `count` blocks from index `first` on, to memory that has room for kBatchBlocks.
void draw_bits(RandomStream stream, int64_t first, int64_t count, void* to);

}  // namespace opsmith::cpu
