// What the kernels that sum over the coordinates of two vectors share: products and distances.
#pragma once

#include <opsmith/kernels/cuda/device/collectives.cuh>
#include <opsmith/kernels/cuda/device/element.cuh>

#include <bit>
#include <cmath>

namespace opsmith::cuda::gemm {

inline constexpr int kSumThreads = 256;

/// Short runs of terms are summed in `T`, and the runs in this, so that a long sum does not drift.
template <class T>
using Total = std::conditional_t<std::same_as<T, float>, double, T>;

/// Visits the type `T` in which sums of `dtype` are taken. Integers wrap, so signs play no part.
template <class Visitor>
void visit_sum_type(DType dtype, Visitor&& visitor) {
  if (dtype == DType::Float64) return visitor(std::type_identity<double>{});
  if (is_floating(dtype)) return visitor(std::type_identity<float>{});
  if (dtype == DType::Int64) return visitor(std::type_identity<uint64_t>{});
  visitor(std::type_identity<uint32_t>{});
}

/// Visits the type as which elements of `dtype` are read and written, where they are summed in `T`.
template <class T, class Visitor>
__device__ inline auto visit_stored_type(DType dtype, Visitor visitor) {
  if constexpr (std::same_as<T, float>) {
    if (dtype == DType::Float16) return visitor(std::type_identity<Float16>{});
    if (dtype == DType::BFloat16) return visitor(std::type_identity<BFloat16>{});
  } else if constexpr (std::same_as<T, uint32_t>) {
    if (dtype == DType::Int16) return visitor(std::type_identity<uint16_t>{});
    if (dtype != DType::Int32) return visitor(std::type_identity<uint8_t>{});
  }
  return visitor(std::type_identity<T>{});
}

template <class T>
__device__ inline T load_term(const void* data, DType dtype, int64_t index) {
  return visit_stored_type<T>(dtype, [&]<class Stored>(std::type_identity<Stored>) {
    return convert<T>(static_cast<const Stored*>(data)[index]);
  });
}

/// A fold takes a pair of coordinates into a sum, and joins two sums. Zero is an empty sum. This is
/// the fold of products.
struct MultiplyAdd {
  static constexpr int kUnroll = 4;

  template <class T>
  __device__ T operator()(T sum, T left, T right) const {
    if constexpr (std::floating_point<T>) {
      return std::fma(left, right, sum);
    } else {
      return sum + left * right;
    }
  }

  template <class T>
  __device__ T operator()(T sum, T other) const {
    return sum + other;
  }
};

/// The threads that share one sum: a power of two up to a warp, or the whole block.
struct SumTeam {
  int size;

  static constexpr size_t kSharedBytes = kWarpSize * sizeof(uint64_t);

  /// Enough threads to read `length` neighbouring terms well, for each of `sums` sums.
  static SumTeam for_terms(int64_t length, int64_t sums) {
    constexpr int64_t kTermsPerThread = 8;
    const bool warps_fill_device = sums >= int64_t{32} * device_limits().multiprocessors;
    if (length >= kTermsPerThread * kSumThreads && !warps_fill_device) return {kSumThreads};
    const int64_t wanted = std::clamp<int64_t>(length / kTermsPerThread, 1, kWarpSize);
    return {static_cast<int>(std::bit_floor(static_cast<unsigned>(wanted)))};
  }

  __host__ __device__ int per_block() const { return kSumThreads / size; }
  __device__ int lane() const { return static_cast<int>(threadIdx.x) & (size - 1); }

  /// Calls `body(index, is_real)` for this team's share of `count` sums. Every thread of a block
  /// makes the same number of calls, so those past the end are not real.
  template <class Body>
  __device__ void for_each_sum(int64_t count, Body body) const {
    const int64_t step = int64_t{gridDim.x} * per_block();
    for (int64_t first = int64_t{blockIdx.x} * per_block(); first < count; first += step) {
      const int64_t index = first + static_cast<int>(threadIdx.x) / size;
      body(index, index < count);
    }
  }

  /// Every thread of the block must call this.
  template <class T, class Fold>
  __device__ T join(T value, Fold fold) const {
    if (size == kSumThreads) return block_reduce(value, fold, T{0}, shared_memory<T>());
    return warp_reduce(value, fold, size);
  }

  /// Calls `use(load(i))` for this thread's share of [begin, end), with several loads in flight.
  template <class Load, class Use>
  __device__ void share(int64_t begin, int64_t end, Load load, Use use) const {
    constexpr int kInFlight = 4;
    const int64_t step = size;
    int64_t i = begin + lane();
#pragma unroll 1
    for (; i + (kInFlight - 1) * step < end; i += kInFlight * step) {
      decltype(load(i)) loaded[kInFlight];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        loaded[j] = load(i + j * step);
      }
#pragma unroll
      for (const auto& item : loaded) {
        use(item);
      }
    }
#pragma unroll 1
    for (; i < end; i += step) {
      use(load(i));
    }
  }
};

/// Some coordinates of a vector. The offset and the stride count elements.
struct Run {
  const void* data;
  int64_t offset;
  int64_t stride;
};

template <class T>
struct Both {
  T left;
  T right;
};

/// This thread's share of the fold of `length` coordinates. `kReadsPacks` is for folds whose cost
/// is that of reading.
template <class T, bool kReadsPacks, class Fold>
__device__ Total<T> fold_runs(const Run& left, const Run& right, DType dtype, int64_t length,
                              SumTeam team, Fold fold) {
  Total<T> total = 0;
  visit_stored_type<T>(dtype, [&]<class Stored>(std::type_identity<Stored>) {
    const Stored* const lefts = static_cast<const Stored*>(left.data) + left.offset;
    const Stored* const rights = static_cast<const Stored*>(right.data) + right.offset;
    int64_t done = 0;
    if constexpr (kReadsPacks) {
      if (left.stride == 1 && right.stride == 1 && is_aligned(lefts) && is_aligned(rights)) {
        constexpr int kCount = kPackSize<Stored>;
        using Packs = Both<Pack<Stored, kCount>>;
        const auto load = [&](int64_t i) {
          return Packs{load_pack<kCount>(lefts + i * kCount),
                       load_pack<kCount>(rights + i * kCount)};
        };
        team.share(0, length / kCount, load, [&](const Packs& packs) {
          T sum = 0;
#pragma unroll
          for (int i = 0; i < kCount; ++i) {
            sum = fold(sum, convert<T>(packs.left.items[i]), convert<T>(packs.right.items[i]));
          }
          total = fold(total, Total<T>{sum});
        });
        done = length - length % kCount;
      }
    }
    const auto load = [&](int64_t i) {
      return Both<Stored>{lefts[i * left.stride], rights[i * right.stride]};
    };
    team.share(done, length, load, [&](const Both<Stored>& pair) {
      total = fold(total, Total<T>{fold(T{0}, convert<T>(pair.left), convert<T>(pair.right))});
    });
  });
  return total;
}

}  // namespace opsmith::cuda::gemm
