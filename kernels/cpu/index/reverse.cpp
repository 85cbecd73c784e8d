// The positions that reverse_sequence looks up.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/sequence_lengths.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>
#include <opsmith/kernels/cpu/support/packed_tensor.h>

namespace opsmith::cpu {

void reversed_positions(const Tensor& out, const Tensor& lengths) {
  const PackedValues<int64_t> packed(lengths);
  const int64_t steps = out.size(1);
  for (int64_t sequence = 0; sequence < lengths.numel(); ++sequence) {
    if (packed[sequence] < 0 || packed[sequence] > steps) throw_bad_length(packed[sequence], steps);
  }
  if (out.numel() == 0) return;
  auto* const positions = out.mutable_data<int64_t>();
  parallel_for(lengths.numel(), grain_for(steps), [&, steps](int64_t begin, int64_t end) {
    for (int64_t sequence = begin; sequence < end; ++sequence) {
      const int64_t length = packed[sequence];
      for (int64_t step = 0; step < steps; ++step) {
        positions[sequence * steps + step] = reversed_position(step, length);
      }
    }
  });
}

}  // namespace opsmith::cpu
