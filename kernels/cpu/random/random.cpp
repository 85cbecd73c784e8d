// The random factories. Elements are numbered in memory order, so threads cannot change them.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/random/random_loops.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

constexpr int64_t kBlocksPerThread = 2048;

void fill_randomly(const Tensor& out, void (*loop)(const RandomDraw&, int64_t, int64_t)) {
  const int64_t blocks = (out.numel() - 1) / elements_per_random_block(out.dtype()) + 1;
  const RandomDraw draw{reserve_random_blocks(blocks), out.mutable_data(), out.dtype(),
                        out.numel()};
  parallel_for(blocks, kBlocksPerThread,
               [&](int64_t begin, int64_t end) { loop(draw, begin, end); });
}

/// `range` times the fraction that these words spell, lowest first, rounded down.
template <int kWords>
uint64_t scale_fraction(const uint64_t* words, uint64_t range) {
  __uint128_t carry = 0;
  for (int i = 0; i < kWords; ++i) {
    carry = (carry + __uint128_t{words[i]} * range) >> 64;
  }
  return static_cast<uint64_t>(carry);
}

/// Each element takes `kWords` 64-bit words. None is rejected, so its place in the stream is known.
template <int kWords>
void fill_with_integers(const Tensor& out, uint64_t low, uint64_t range) {
  constexpr int64_t kPerBlock = 2 / kWords;
  const int64_t total_blocks = (out.numel() - 1) / kPerBlock + 1;
  const RandomStream stream = reserve_random_blocks(total_blocks);
  const Target to{out.mutable_data(), out.dtype()};
  parallel_for(total_blocks, kBlocksPerThread, [&](int64_t begin, int64_t end) {
    uint64_t words[2 * kBatchBlocks];
    int64_t samples[kPerBlock * kBatchBlocks];
    for (int64_t block = begin; block < end; block += kBatchBlocks) {
      const int64_t blocks = std::min(kBatchBlocks, end - block);
      const int64_t first = block * kPerBlock;
      const int64_t count = std::min(blocks * kPerBlock, out.numel() - first);
      draw_bits(stream, block, blocks, words);
      for (int64_t i = 0; i < count; ++i) {
        samples[i] = static_cast<int64_t>(low + scale_fraction<kWords>(words + i * kWords, range));
      }
      convert(to.advanced(first), {samples, DType::Int64}, count);
    }
  });
}

}  // namespace

void randn(const Tensor& out) { fill_randomly(out, draw_normal); }

void rand(const Tensor& out) { fill_randomly(out, draw_uniform); }

void randint(const Tensor& out, int64_t low, int64_t high) {
  const auto lowest = static_cast<uint64_t>(low);
  const uint64_t range = static_cast<uint64_t>(high) - lowest;
  // With 32 bits to spare, no value is likelier than another by more than one part in 2^32.
  if (range <= uint64_t{1} << 32) return fill_with_integers<1>(out, lowest, range);
  fill_with_integers<2>(out, lowest, range);
}

}  // namespace opsmith::cpu
