// The kernels of ops.yaml beside this file.
#include <opsmith/ops.h>
#include <planted_cuda/kernels.h>

#include <opsmith/kernels/cuda/device/launch.cuh>

namespace gpu = opsmith::cuda;
using opsmith::Tensor;

namespace {

constexpr int kThreads = 64;

__global__ void scale(float* results, const float* values, int64_t count, float factor) {
  for (int64_t i = gpu::thread_in_grid(); i < count; i += gpu::threads_in_grid()) {
    results[i] = factor * values[i];
  }
}

void launch_scale(const Tensor& out, const Tensor& x, int64_t count, float factor) {
  gpu::launch(scale, {gpu::blocks_for(count, kThreads), kThreads}, out.mutable_data<float>(),
              x.data<float>(), count, factor);
}

}  // namespace

void planted_cuda::cpu::twice(const Tensor& out, const Tensor& x) { opsmith::mul_out(out, x, 2); }

void planted_cuda::cuda::twice(const Tensor& out, const Tensor& x) {
  launch_scale(out, opsmith::contiguous(x), x.numel(), 2);
}

void planted_cuda::cuda::other_values(const Tensor& out, const Tensor& x) {
  launch_scale(out, opsmith::contiguous(x), x.numel(), 2.001F);
}

void planted_cuda::cuda::ignores_strides(const Tensor& out, const Tensor& x) {
  launch_scale(out, x, x.numel(), 2);
}

void planted_cuda::cuda::writes_past_the_end(const Tensor& out, const Tensor& x) {
  launch_scale(out, opsmith::contiguous(x), x.numel() + 1, 2);
}
