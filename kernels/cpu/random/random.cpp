// The random factories. Elements are numbered in memory order, so threads cannot change them.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/random/random_loops.h>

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

}  // namespace

void randn(const Tensor& out) { fill_randomly(out, draw_normal); }

}  // namespace opsmith::cpu
