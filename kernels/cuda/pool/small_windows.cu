// Pooling with a thread for each window of several channels, which share its index arithmetic. The
// window is read in square patches, with all the loads of one in flight at once. Neighbouring
// windows share their taps through the cache. The order of the taps is the same in every layout.
#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/pool/windows.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 128;

/// On a multiprocessor. Left to itself, ptxas spills a patch to make room for more.
constexpr int kLeastBlocks = 4;

/// A thread's channels are adjacent and aligned, so one instruction moves them.
template <class T>
struct PackedChannels {
  static constexpr int kCount = kPackSize<T>;
  using Values = Pack<T, kCount>;

  __device__ void load(Values& values, const T* first, int /*channel*/) const {
    values = load_pack<kCount>(first);
  }
  __device__ void store(T* first, const Values& values, int /*channel*/) const {
    store_pack(first, values);
  }
};

/// A thread's channels are spread evenly over all of them, so that each load coalesces in any
/// layout.
template <class T>
struct SpreadChannels {
  static constexpr int kCount = kSpreadChannels;
  struct Values {
    T items[kCount];
  };

  int channels;
  int step;
  int64_t input_step;
  int64_t out_step;

  __device__ void load(Values& values, const T* first, int channel) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i * step < channels - channel) values.items[i] = first[i * input_step];
    }
  }
  __device__ void store(T* first, const Values& values, int channel) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i * step < channels - channel) first[i * out_step] = values.items[i];
    }
  }
};

template <class T, class Folder, class Channels, int kSide>
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    small_windows_kernel(T* __restrict__ out, const T* __restrict__ input,
                         const __grid_constant__ Windows<int32_t> windows, Channels channels) {
  using Values = typename Channels::Values;
  if (thread_in_grid() >= windows.count) return;
  const Window<int32_t> window = windows[static_cast<int32_t>(thread_in_grid())];
  input += window.input_offset;

  Values padding;
  float totals[Channels::kCount];
#pragma unroll
  for (int i = 0; i < Channels::kCount; ++i) {
    padding.items[i] = Folder::template neutral<T>();
    totals[i] = Folder::template neutral<float>();
  }

  // The rows of patches follow each other through the planes.
  const int planes = window.rows.count > 0 ? window.planes.count : 0;
#pragma unroll 1
  for (int plane = 0, top = 0; plane < planes;) {
    const int front =
        (window.planes.first + plane * windows.planes.dilation()) * windows.plane_stride;
#pragma unroll 1
    for (int left = 0; left < window.columns.count; left += kSide) {
      Values patch[kSide * kSide];
#pragma unroll
      for (int tap = 0; tap < kSide * kSide; ++tap) {
        const int row = top + tap / kSide;
        const int column = left + tap % kSide;
        patch[tap] = padding;
        if (row >= window.rows.count || column >= window.columns.count) continue;
        const int offset =
            front + (window.rows.first + row * windows.rows.dilation()) * windows.row_stride +
            (window.columns.first + column * windows.columns.dilation()) * windows.column_stride;
        channels.load(patch[tap], input + offset, window.channel);
      }
#pragma unroll
      for (const Values& values : patch) {
#pragma unroll
        for (int i = 0; i < Channels::kCount; ++i) {
          totals[i] = Folder{}(totals[i], widen(values.items[i]));
        }
      }
    }
    top += kSide;
    if (top >= window.rows.count) {
      top = 0;
      ++plane;
    }
  }

  Values results;
  const int64_t divisor = windows.divisor(window);
#pragma unroll
  for (int i = 0; i < Channels::kCount; ++i) {
    results.items[i] = convert<T>(Folder::finish(totals[i], divisor));
  }
  channels.store(out + window.out_offset, results, window.channel);
}

template <class T, class Folder, class Channels>
void fold_patches(const Pooling& pooling, const Windows<int32_t>& windows, Channels channels) {
  const bool fits_two_by_two = pooling.taps(kHeight) <= 2 && pooling.taps(kWidth) <= 2;
  launch(fits_two_by_two ? small_windows_kernel<T, Folder, Channels, 2>
                         : small_windows_kernel<T, Folder, Channels, 3>,
         {blocks_for(windows.count, kThreads), kThreads}, pooling.out.mutable_data<T>(),
         pooling.input.data<T>(), windows, channels);
}

bool has_packed_channels(const Tensor& tensor, int64_t count) {
  const auto keeps_alignment = [&](VolumeDim dim) {
    return tensor.size(dim) == 1 || tensor.stride(dim) % count == 0;
  };
  return tensor.stride(kChannels) == 1 && tensor.size(kChannels) % count == 0 &&
         is_aligned(tensor.data()) && keeps_alignment(kBatch) && keeps_alignment(kDepth) &&
         keeps_alignment(kHeight) && keeps_alignment(kWidth);
}

template <class T, class Folder>
void fold_channels(const Pooling& pooling) {
  const int64_t channels = pooling.input.size(kChannels);
  constexpr int kPack = PackedChannels<T>::kCount;
  if (has_packed_channels(pooling.input, kPack) && has_packed_channels(pooling.out, kPack)) {
    return fold_patches<T, Folder>(pooling, {pooling, channels / kPack, kPack},
                                   PackedChannels<T>{});
  }
  const int64_t step = ceil_div(channels, SpreadChannels<T>::kCount);
  fold_patches<T, Folder>(pooling, {pooling, step},
                          SpreadChannels<T>{static_cast<int>(channels), static_cast<int>(step),
                                            step * pooling.input.stride(kChannels),
                                            step * pooling.out.stride(kChannels)});
}

}  // namespace

void pool_small_windows(const Pooling& pooling) {
  visit_floating(pooling.input.dtype(), [&]<class T>(std::type_identity<T>) {
    if constexpr (std::same_as<Compute<T>, float>) {
      if (pooling.op.fold == Fold::Maximum) return fold_channels<T, Maximum>(pooling);
      fold_channels<T, Mean>(pooling);
    }
  });
}

}  // namespace opsmith::cuda
