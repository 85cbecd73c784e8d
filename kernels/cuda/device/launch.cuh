// Starting a kernel. Nothing uses <<<>>>, so that the same source runs on the host in the tests.
#pragma once

#include <cuda_runtime.h>
#include <opsmith/kernels/cuda/runtime/context.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace opsmith::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFFU;

struct LaunchShape {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
};

template <class T>
__host__ __device__ constexpr T ceil_div(T count, std::type_identity_t<T> step) {
  return count / step + (count % step != 0 ? 1 : 0);
}

/// Enough blocks for `count` items, or `most`. A kernel that may get fewer strides by its grid.
inline unsigned blocks_for(int64_t count, int64_t per_block, int64_t most = INT32_MAX) {
  return static_cast<unsigned>(std::clamp<int64_t>(ceil_div(count, per_block), 1, most));
}

/// Queues the kernel on the active stream. The arguments are copied.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const LaunchShape& shape, Arguments&&... arguments) {
  constexpr size_t kMaxParameterBytes = 4096;
  constexpr size_t kUsualSharedBytes = size_t{48} << 10;
  static_assert((0 + ... + sizeof(Parameters)) <= kMaxParameterBytes);
  if (shape.shared_bytes > kUsualSharedBytes) {
    // Always the most, since another thread may be about to launch the same kernel with more.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(device_limits().shared_bytes)),
          "cudaFuncSetAttribute");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = shape.grid;
  config.blockDim = shape.block;
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = active_stream();
  check(cudaLaunchKernelEx(&config, kernel, std::forward<Arguments>(arguments)...),
        "cudaLaunchKernelEx");
}

/// The block's `shared_bytes`, aligned to 16. Kernels declare no other shared memory, so the tests
/// can poison and bound all of it.
template <class T>
__device__ T* shared_memory() {
  extern __shared__ __align__(16) unsigned char block_memory[];
  return reinterpret_cast<T*>(block_memory);
}

/// In a one-dimensional grid: this thread's place, and how many threads there are.
__device__ inline int64_t thread_in_grid() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ inline int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }

}  // namespace opsmith::cuda
