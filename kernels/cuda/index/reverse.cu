// The positions that reverse_sequence looks up.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/sequence_lengths.h>
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/device/report.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 256;

/// A sequence with a bad length keeps its order.
__global__ void __launch_bounds__(kThreads)
    positions_kernel(int64_t* out, const int64_t* lengths, int64_t sequences, int64_t steps,
                     const __grid_constant__ FaultSink sink) {
  const auto is_good = [&](int64_t length) { return length >= 0 && length <= steps; };
  for (int64_t i = thread_in_grid(); i < sequences; i += threads_in_grid()) {
    if (!is_good(lengths[i])) report(sink, lengths[i], steps);
  }
  for (int64_t i = thread_in_grid(); i < sequences * steps; i += threads_in_grid()) {
    const int64_t length = lengths[i / steps];
    out[i] = reversed_position(i % steps, is_good(length) ? length : 0);
  }
}

}  // namespace

void reversed_positions(const Tensor& out, const Tensor& lengths) {
  if (lengths.numel() == 0) return;
  const Tensor wide = packed(lengths, DType::Int64);
  launch(positions_kernel, {blocks_for(std::max(out.numel(), wide.numel()), kThreads), kThreads},
         out.mutable_data<int64_t>(), wide.data<int64_t>(), wide.numel(), out.size(1),
         fault_sink([](const Fault& fault) { throw_bad_length(fault.value, fault.limit); }));
}

}  // namespace opsmith::cuda
