// The scatters and one_hot, without atomics: each line of indices is sorted, and the thread that
// has the first of a run of equal ones folds the whole run, in order.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/scatter.h>
#include <opsmith/kernels/cuda/copy/copy.h>
#include <opsmith/kernels/cuda/index/gather.h>
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/element.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/device/offsets.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 256;

/// Where a thread's line starts in each tensor, and its position along that line.
enum Operand : uint8_t { kOut, kSrc, kSorted, kRank, kOperands };

/// A step is the stride along a line.
struct Runs {
  void* out;
  const void* src;
  const int64_t* places;   // the sorted indices
  const int64_t* sources;  // where each of them was; null if there is only one in a line
  const bool* found_bad;
  int64_t out_step;
  int64_t src_step;
  int64_t sorted_step;
  int64_t count;
  DType dtype;
  ScatterFold fold;
  bool include_self;
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    scatter_kernel(const __grid_constant__ Runs runs,
                   const __grid_constant__ OffsetMap<int64_t, kOperands> map, int64_t tasks) {
  if (*runs.found_bad) return;
  for (int64_t task = thread_in_grid(); task < tasks; task += threads_in_grid()) {
    const Offsets<int64_t, kOperands> line = map(task);
    const auto sorted_at = [&](int64_t rank) { return line.of[kSorted] + rank * runs.sorted_step; };
    const int64_t first = line.of[kRank];
    const int64_t place = runs.places[sorted_at(first)];
    if (first > 0 && runs.places[sorted_at(first - 1)] == place) continue;

    const int64_t target = line.of[kOut] + place * runs.out_step;
    T total =
        runs.include_self ? load_as<T>(runs.out, runs.dtype, target) : identity_of<T>(runs.fold);
    int64_t rank = first;
    for (; rank < runs.count && runs.places[sorted_at(rank)] == place; ++rank) {
      const int64_t source = runs.sources != nullptr ? runs.sources[sorted_at(rank)] : 0;
      const T term = load_as<T>(runs.src, runs.dtype, line.of[kSrc] + source * runs.src_step);
      total = fold_in(runs.fold, total, term);
    }
    if (runs.fold == ScatterFold::Mean)
      total = mean_of(total, rank - first + (runs.include_self ? 1 : 0));
    store_as(runs.out, runs.dtype, target, total);
  }
}

/// The integer dtype as which elements of `dtype` move without changing a bit.
DType word_of(DType dtype) {
  const int64_t bytes = element_size(dtype);
  if (bytes <= 2) return bytes == 1 ? DType::UInt8 : DType::Int16;
  return bytes == 4 ? DType::Int32 : DType::Int64;
}

Tensor number_like(const Tensor& model, DType dtype, Scalar value) {
  Tensor number = allocate({}, dtype, model.device());
  cuda::fill(number, value);
  return number;
}

/// Lines that repeat one another, as those of an expanded index do, are sorted only once.
Tensor distinct_lines(const Tensor& index, int64_t dim) {
  Dims sizes = index.sizes();
  for (int64_t other = 0; other < index.dim(); ++other) {
    if (other != dim && index.stride(other) == 0) sizes[other] = 1;
  }
  return packed(make_view(index, sizes, index.strides()), DType::Int64);
}

StridedLoop loop_over_terms(const Scatter& scatter, const Tensor& sorted) {
  StridedLoop loop(scatter.index.sizes());
  for (const Tensor* operand : {&scatter.out, &scatter.src, &sorted}) {
    Dims strides = operand->strides();
    strides[scatter.dim] = 0;
    loop.add(operand == &sorted ? sorted.sizes() : scatter.index.sizes(), strides);
  }
  Dims along = Dims::filled(sorted.dim(), 0);
  along[scatter.dim] = 1;
  return loop.add(scatter.index.sizes(), along).merge();
}

void run(const Scatter& scatter) {
  const int64_t dim = scatter.dim;
  const DType dtype = scatter.out.dtype();
  const Tensor found_bad = number_like(scatter.out, DType::Bool, false);
  check_indices(scatter.lookup(), found_bad.mutable_data<bool>());
  if (!scatter.is_in_place()) copy_on_device(scatter.out, scatter.self);

  Tensor places = distinct_lines(scatter.index, dim);
  Tensor sources;
  if (scatter.count() > 1) {
    sources = allocate(places.sizes(), DType::Int64, places.device());
    const Tensor given =
        std::exchange(places, allocate(places.sizes(), DType::Int64, places.device()));
    cuda::sort(places, sources, given, dim, false);
  }
  const Runs runs{.out = scatter.out.mutable_data(),
                  .src = scatter.src.data(),
                  .places = places.data<int64_t>(),
                  .sources = sources.defined() ? sources.data<int64_t>() : nullptr,
                  .found_bad = found_bad.data<bool>(),
                  .out_step = scatter.out.stride(dim),
                  .src_step = scatter.src.stride(dim),
                  .sorted_step = places.stride(dim),
                  .count = scatter.count(),
                  .dtype = scatter.fold == ScatterFold::Assign ? word_of(dtype) : dtype,
                  .fold = scatter.fold,
                  .include_self = scatter.include_self};
  const StridedLoop loop = loop_over_terms(scatter, places);
  launch(is_floating(runs.dtype) ? scatter_kernel<double> : scatter_kernel<int64_t>,
         {blocks_for(loop.numel(), kThreads), kThreads}, runs, OffsetMap<int64_t, kOperands>(loop),
         loop.numel());
}

}  // namespace

void scatter(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
             const Tensor& src, std::string_view reduce, bool include_self) {
  if (index.numel() != 0) return run(Scatter::of(out, self, dim, index, src, reduce, include_self));
  if (out.data() != self.data()) copy_on_device(out, self);
}

void scatter_value(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
                   Scalar value, std::string_view reduce) {
  cuda::scatter(out, self, dim, index, number_like(out, out.dtype(), value), reduce, true);
}

void one_hot(const Tensor& out, const Tensor& self) {
  cuda::fill(out, 0);
  run(Scatter::of_one_hot(out, self, number_like(out, out.dtype(), 1)));
}

}  // namespace opsmith::cuda
