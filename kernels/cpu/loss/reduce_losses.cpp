#include <opsmith/core/parallel.h>
#include <opsmith/infer/loss_reduction.h>
#include <opsmith/kernels/cpu/loss/reduce_losses.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>

#include <algorithm>
#include <vector>

namespace opsmith::cpu {

void reduce_losses(const Tensor& out, int64_t reduction, int64_t samples, int64_t cost,
                   const BlockLosses& block_losses) {
  constexpr int64_t kMaxBlock = 512;
  const LossReduction kind = loss_reduction(reduction);
  const int64_t block_size = std::min(kMaxBlock, grain_for(cost));
  const int64_t blocks = (samples + block_size - 1) / block_size;
  const Target result{out.mutable_data(), out.dtype()};
  std::vector<double> sums(blocks);
  std::vector<double> weights(blocks);
  parallel_for(blocks, grain_for(block_size * cost), [&](int64_t first_block, int64_t end_block) {
    double losses[kMaxBlock];
    for (int64_t block = first_block; block < end_block; ++block) {
      const int64_t first = block * block_size;
      const int64_t count = std::min(block_size, samples - first);
      weights[block] = block_losses(first, first + count, losses);
      if (kind == LossReduction::None) {
        convert(result.advanced(first), {losses, DType::Float64}, count);
      } else {
        sums[block] = sum_terms(0, count, [&](int64_t i) { return losses[i]; });
      }
    }
  });
  if (kind == LossReduction::None) return;

  const auto sum_of = [&](const std::vector<double>& values) {
    return sum_terms(0, blocks, [&](int64_t block) { return values[block]; });
  };
  const double total = kind == LossReduction::Mean ? sum_of(sums) / sum_of(weights) : sum_of(sums);
  convert(result, {&total, DType::Float64}, 1);
}

}  // namespace opsmith::cpu
