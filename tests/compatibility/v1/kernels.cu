// A kernel that uses each public name of the two device headers.
#include <first/kernels.h>
#include <opsmith/ops.h>

#include <opsmith/kernels/cuda/device/element.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>

namespace gpu = opsmith::cuda;

namespace {

constexpr int kThreads = 256;

template <class T>
__global__ void __launch_bounds__(kThreads)
    shift_elements(T* to, const T* from, int64_t count, int64_t by) {
  gpu::Compute<T>& value = gpu::shared_memory<gpu::Compute<T>>()[threadIdx.x];
  for (int64_t i = gpu::thread_in_grid(); i < count; i += gpu::threads_in_grid()) {
    value = i >= by && i - by < count ? gpu::widen(from[i - by]) : 0;
    to[i] = gpu::convert<T>(value);
  }
}

}  // namespace

void first::cuda::shift(const opsmith::Tensor& out, const opsmith::Tensor& x, int64_t by) {
  [[maybe_unused]] cudaStream_t stream = gpu::active_stream();
  const opsmith::Tensor dense = opsmith::contiguous(x);
  const gpu::LaunchShape shape{gpu::blocks_for(x.numel(), kThreads), kThreads,
                               kThreads * sizeof(double)};
  gpu::visit_floating(x.dtype(), [&]<class T>(std::type_identity<T>) {
    gpu::launch(shift_elements<T>, shape, out.mutable_data<T>(), dense.data<T>(), x.numel(), by);
  });
}
