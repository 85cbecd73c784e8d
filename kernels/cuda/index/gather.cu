// The kernels that look elements up by index: gather, index_select and embedding. Elements that
// share an index move in units wider than one.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cuda/index/gather.h>

#include <opsmith/kernels/cuda/device/element.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/device/offsets.cuh>
#include <opsmith/kernels/cuda/device/report.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kUnitsPerThread = 4;
constexpr int kUnitsPerBlock = kThreads * kUnitsPerThread;

using WidestUnit = Pack<uint32_t, 4>;

enum Operand : uint8_t { kSource, kIndex };

[[noreturn]] void raise_bad_index(const Fault& fault) {
  const FaultPlace& place = fault.place;
  throw_bad_lookup(static_cast<const char*>(fault.context), fault.value, place.dim,
                   IntList(place.sizes, place.rank));
}

class Indices {
 public:
  explicit Indices(const Lookup& lookup)
      : data_(lookup.index.data()),
        are_narrow_(lookup.index.dtype() == DType::Int32),
        limit_(lookup.source.size(lookup.dim)),
        sink_(fault_sink(raise_bad_index, lookup.index_name)),
        place_{lookup.dim, lookup.source.dim(), {}} {
    std::ranges::copy(lookup.source.sizes(), place_.sizes);
  }

  __device__ int64_t operator[](int64_t offset) const {
    return are_narrow_ ? static_cast<const int32_t*>(data_)[offset]
                       : static_cast<const int64_t*>(data_)[offset];
  }

  __device__ bool is_good(int64_t index) const {
    return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit_);
  }

  __device__ void check(int64_t index) const {
    if (!is_good(index)) report(sink_, index, limit_, &place_);
  }

 private:
  const void* data_;
  bool are_narrow_;
  int64_t limit_;
  FaultSink sink_;
  FaultPlace place_;
};

/// An index counts in steps of `step` units. A thread asks for all of its indices, and then for all
/// of its units, before it waits for any.
template <class Unit, class Index>
__global__ void __launch_bounds__(kThreads)
    gather_kernel(Unit* __restrict__ out, const Unit* __restrict__ source, int64_t step,
                  const __grid_constant__ Indices indices,
                  const __grid_constant__ OffsetMap<Index, 2> map, Index count) {
  const Index first =
      static_cast<Index>(blockIdx.x) * kUnitsPerBlock + static_cast<Index>(threadIdx.x);
  Offsets<Index, 2> offsets[kUnitsPerThread] = {};
#pragma unroll
  for (int i = 0; i < kUnitsPerThread; ++i) {
    if (first + i * kThreads < count) offsets[i] = map(first + i * kThreads);
  }
  int64_t chosen[kUnitsPerThread];
#pragma unroll
  for (int i = 0; i < kUnitsPerThread; ++i) {
    chosen[i] = indices[offsets[i].of[kIndex]];
  }

  Unit units[kUnitsPerThread] = {};
  int64_t suspect = 0;
#pragma unroll
  for (int i = 0; i < kUnitsPerThread; ++i) {
    if (indices.is_good(chosen[i])) {
      units[i] = source[offsets[i].of[kSource] + chosen[i] * step];
    } else {
      suspect = chosen[i];
    }
  }
#pragma unroll
  for (int i = 0; i < kUnitsPerThread; ++i) {
    if (first + i * kThreads < count) out[first + i * kThreads] = units[i];
  }
  indices.check(suspect);
}

__global__ void __launch_bounds__(kThreads)
    check_kernel(const __grid_constant__ Indices indices,
                 const __grid_constant__ OffsetMap<int64_t, 1> map, int64_t count,
                 bool* found_bad) {
  for (int64_t i = thread_in_grid(); i < count; i += threads_in_grid()) {
    const int64_t index = indices[map(i).of[0]];
    indices.check(index);
    if (found_bad != nullptr && !indices.is_good(index)) *found_bad = true;
  }
}

/// How many elements can move as one: those that share an index, and are aligned on both sides.
int64_t elements_per_unit(const StridedLoop& loop, const Tensor& out, const Lookup& lookup,
                          int64_t step) {
  if (loop.stride(kIndex, 0) != 0 || loop.stride(kSource, 0) != 1) return 1;
  const int64_t bytes = element_size(out.dtype());
  const uintptr_t addresses = reinterpret_cast<uintptr_t>(out.data()) |
                              reinterpret_cast<uintptr_t>(lookup.source.data()) |
                              sizeof(WidestUnit);
  int64_t multiples = static_cast<int64_t>(addresses / bytes) | loop.size(0) | step;
  for (int dim = 1; dim < loop.rank(); ++dim) {
    multiples |= loop.stride(kSource, dim);
  }
  return int64_t{1} << std::countr_zero(static_cast<uint64_t>(multiples));
}

StridedLoop in_units(const StridedLoop& loop, int64_t unit) {
  Dims sizes;
  Dims source_strides;
  Dims index_strides;
  for (int dim = loop.rank() - 1; dim >= 0; --dim) {
    sizes.push_back(loop.size(dim) / (dim == 0 ? unit : 1));
    source_strides.push_back(loop.stride(kSource, dim) / (dim == 0 ? 1 : unit));
    index_strides.push_back(loop.stride(kIndex, dim));
  }
  return StridedLoop(sizes).add(sizes, source_strides).add(sizes, index_strides);
}

void look_up(const Tensor& out, const Lookup& lookup) {
  if (out.numel() == 0) return check_indices(lookup);  // which must still be good
  StridedLoop loop(out.sizes());
  loop.add(out.sizes(), lookup.source_strides).add(out.sizes(), lookup.index_strides).merge();
  const int64_t step = lookup.source.size(lookup.dim) > 1 ? lookup.source.stride(lookup.dim) : 0;
  const int64_t unit = elements_per_unit(loop, out, lookup, step);
  if (unit > 1) loop = in_units(loop, unit);

  const auto gather_as = [&]<class Unit>(std::type_identity<Unit>) {
    visit_index(loop, [&]<class Index>(std::type_identity<Index>) {
      launch(gather_kernel<Unit, Index>, {blocks_for(loop.numel(), kUnitsPerBlock), kThreads},
             static_cast<Unit*>(out.mutable_data()), static_cast<const Unit*>(lookup.source.data()),
             step / unit, Indices(lookup), OffsetMap<Index, 2>(loop),
             static_cast<Index>(loop.numel()));
    });
  };
  const int64_t bytes = unit * element_size(out.dtype());
  if (bytes == sizeof(WidestUnit)) return gather_as(std::type_identity<WidestUnit>{});
  visit_width(bytes, gather_as);
}

}  // namespace

void check_indices(const Lookup& lookup, bool* found_bad) {
  const Tensor& index = lookup.index;
  if (index.numel() == 0) return;
  Dims distinct = index.sizes();
  for (int64_t dim = 0; dim < index.dim(); ++dim) {
    if (index.stride(dim) == 0) distinct[dim] = 1;
  }
  StridedLoop loop(distinct);
  loop.add(distinct, index.strides()).follow_memory().merge();
  launch(check_kernel, {blocks_for(loop.numel(), kUnitsPerBlock), kThreads}, Indices(lookup),
         OffsetMap<int64_t, 1>(loop), loop.numel(), found_bad);
}

void gather(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index) {
  look_up(out, Lookup::of_gather(self, dim, index));
}

void index_select(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index) {
  look_up(out, Lookup::of_index_select(self, dim, index));
}

void embedding(const Tensor& out, const Tensor& weight, const Tensor& indices) {
  look_up(out, Lookup::of_embedding(weight, indices));
}

}  // namespace opsmith::cuda
