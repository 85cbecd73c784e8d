// The end of a product whose sums are in memory: the library's, or those of several parts.
#include <opsmith/kernels/cuda/device/offsets.cuh>
#include <opsmith/kernels/cuda/gemm/epilogue.cuh>

namespace opsmith::cuda::gemm {
namespace {

template <class T>
__global__ void __launch_bounds__(kSumThreads)
    finish_kernel(const __grid_constant__ DeviceProduct<T> product, PartialSums sums,
                  int64_t outputs, SumTeam team) {
  team.for_each_sum(outputs, [&](int64_t index, bool is_real) {
    Total<T> total = 0;
    team.share(
        0, is_real ? sums.parts : 0,
        [&](int64_t part) { return load_term<T>(sums.data, sums.dtype, part * outputs + index); },
        [&](T sum) { total += sum; });
    total = team.join(total, Plus{});
    if (is_real && team.lane() == 0) product.store_result(index, static_cast<T>(total));
  });
}

/// As many as make 16 bytes of a 16-bit dtype.
constexpr int kStretch = 8;

struct Stretch {
  float values[kStretch];
};

__device__ Stretch load_stretch(const void* data, DType dtype, int64_t offset) {
  Stretch stretch;
  visit_stored_type<float>(dtype, [&]<class Stored>(std::type_identity<Stored>) {
    constexpr int kCount = kPackSize<Stored>;
#pragma unroll
    for (int first = 0; first < kStretch; first += kCount) {
      const auto pack = load_pack<kCount>(static_cast<const Stored*>(data) + offset + first);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        stretch.values[first + i] = widen(pack.items[i]);
      }
    }
  });
  return stretch;
}

__device__ void store_stretch(void* data, DType dtype, int64_t offset, const Stretch& stretch) {
  visit_stored_type<float>(dtype, [&]<class Stored>(std::type_identity<Stored>) {
    constexpr int kCount = kPackSize<Stored>;
#pragma unroll
    for (int first = 0; first < kStretch; first += kCount) {
      Pack<Stored, kCount> pack;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        pack.items[i] = convert<Stored>(stretch.values[first + i]);
      }
      store_pack(static_cast<Stored*>(data) + offset + first, pack);
    }
  });
}

/// What follows the library in a layer of a network, at the speed of a copy.
__global__ void __launch_bounds__(kSumThreads)
    finish_stretches_kernel(const __grid_constant__ DeviceProduct<float> product, PartialSums sums,
                            int64_t stretches, Divider<int32_t> per_row, Divider<int32_t> rows) {
  const int64_t index = thread_in_grid();
  if (index >= stretches) return;
  const auto [line, place] = per_row.divide(static_cast<int32_t>(index));
  const auto [matrix, row] = rows.divide(line);
  const Cell cell{matrix, row, int64_t{place} * kStretch};

  Stretch result = load_stretch(sums.data, sums.dtype, index * kStretch);
#pragma unroll
  for (float& value : result.values) {
    value *= product.sum_scale;
  }
  const auto add = [&](const Matrices& term, float scale) {
    if (term.data == nullptr) return;
    const Stretch loaded = load_stretch(term.data, product.dtype, offset_of(term, cell));
#pragma unroll
    for (int i = 0; i < kStretch; ++i) {
      result.values[i] = fmaf(scale, loaded.values[i], result.values[i]);
    }
  };
  add(product.addend, product.addend_scale);
  add(product.residual, 1);
#pragma unroll
  for (float& value : result.values) {
    value = activate(value, product.activation);
  }
  store_stretch(product.out, product.dtype, index * kStretch, result);
}

bool has_aligned_stretches(const Matrices& term) {
  return term.data == nullptr ||
         (is_aligned(term.data) && term.column_stride == 1 && term.row_stride % kStretch == 0 &&
          term.batch_stride % kStretch == 0);
}

bool suits_stretches(const Product& product, const PartialSums& sums) {
  return sum_dtype(product.dtype) == DType::Float32 && sums.parts == 1 &&
         product.columns % kStretch == 0 && product.outputs() / kStretch <= INT32_MAX &&
         is_aligned(product.out) && is_aligned(sums.data) &&
         has_aligned_stretches(product.addend) && has_aligned_stretches(product.residual);
}

}  // namespace

void finish(const Product& product, const PartialSums& sums) {
  const int64_t outputs = product.outputs();
  if (suits_stretches(product, sums)) {
    const int64_t stretches = outputs / kStretch;
    return launch(finish_stretches_kernel, {blocks_for(stretches, kSumThreads), kSumThreads},
                  DeviceProduct<float>(product), sums, stretches,
                  Divider<int32_t>(static_cast<int32_t>(product.columns / kStretch)),
                  Divider<int32_t>(static_cast<int32_t>(product.rows)));
  }
  const SumTeam team = SumTeam::for_terms(sums.parts, outputs);
  visit_sum_type(product.dtype, [&]<class T>(std::type_identity<T>) {
    launch(finish_kernel<T>,
           {blocks_for(outputs, team.per_block()), kSumThreads, SumTeam::kSharedBytes},
           DeviceProduct<T>(product), sums, outputs, team);
  });
}

}  // namespace opsmith::cuda::gemm
