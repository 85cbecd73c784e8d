// cdist and pdist. They always take differences: a matrix product would be faster for p = 2, but
// loses every digit for close points far from zero.
#include <opsmith/kernels.h>

#include <opsmith/kernels/cuda/device/offsets.cuh>
#include <opsmith/kernels/cuda/gemm/tile.cuh>
#include <opsmith/kernels/cuda/linalg/largest.cuh>

#include <limits>

namespace opsmith::cuda {
namespace {

using namespace gemm;
using linalg::Larger;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Which `p` a kernel is compiled for.
enum class Norm : uint8_t { One, Two, Infinity, Any };

/// The fold of `|difference|^p`, or of the largest difference if `p` is infinite.
template <Norm kNorm, class T>
struct AddPower {
  static constexpr int kUnroll = kNorm == Norm::Any ? 1 : 4;

  T p;

  __device__ bool is(Norm norm, T its_p) const {
    return kNorm == Norm::Any ? p == its_p : kNorm == norm;
  }

  __device__ T operator()(T sum, T left, T right) const {
    const T difference = std::fabs(left - right);
    if (is(Norm::Two, 2)) return std::fma(difference, difference, sum);
    if (kNorm != Norm::Any || p == 1 || std::isinf(p)) return (*this)(sum, difference);
    if (p == 0) return sum + (difference > 0 ? 1 : difference);
    return sum + std::pow(difference, p);
  }

  template <class Sum>
  __device__ Sum operator()(Sum sum, Sum other) const {
    return is(Norm::Infinity, static_cast<T>(kInfinity)) ? Larger{}(sum, other) : sum + other;
  }
};

struct Points {
  const void* data;
  int64_t count;
  int64_t spacing;
  int64_t stride;  // between coordinates

  __device__ Run point(int64_t batch_offset, int64_t index) const {
    return {data, batch_offset + index * spacing, stride};
  }
};

struct Distances {
  void* out;
  DType out_dtype;
  DType dtype;
  bool is_triangle;  // pdist keeps only the distances to later points
  double p;
  int64_t features;
  Points left;
  Points right;
  int64_t batch;
  OffsetMap<int64_t, 2> batch_offsets;

  __device__ bool has(int64_t row, int64_t column) const {
    return row < left.count && column < right.count && (!is_triangle || column > row);
  }

  __device__ int64_t index_of(int64_t matrix, int64_t row, int64_t column) const {
    const int64_t in_square = (matrix * left.count + row) * right.count + column;
    return is_triangle ? in_square - (row + 1) * (row + 2) / 2 : in_square;
  }
};

/// A warp's measure of one distance, with the differences divided by the largest so that no power
/// leaves the range.
template <class T>
__device__ double scaled_distance(const Distances& all, const Run& left, const Run& right) {
  const auto difference_at = [&](int64_t k) {
    const double own = load_term<T>(left.data, all.dtype, left.offset + k * left.stride);
    return fabs(own - load_term<T>(right.data, all.dtype, right.offset + k * right.stride));
  };
  const int64_t lane = threadIdx.x % kWarpSize;
  double largest = 0;
  for (int64_t k = lane; k < all.features; k += kWarpSize) {
    largest = Larger{}(largest, difference_at(k));
  }
  largest = warp_reduce(largest, Larger{});
  if (largest == 0 || !std::isfinite(largest)) return largest;

  double sum = 0;
#pragma unroll 1
  for (int64_t k = lane; k < all.features; k += kWarpSize) {
    sum += pow(difference_at(k) / largest, all.p);
  }
  return largest * pow(warp_reduce(sum, Plus{}), 1 / all.p);
}

/// Stores the distance whose fold is `sum`, if it `is_wanted`. The whole warp must call this, since
/// it helps to measure again where powers may have overflowed or underflowed.
template <class T>
__device__ void store_distance(const Distances& all, bool is_wanted, int64_t index, T sum, Run left,
                               Run right) {
  T distance = sum;
  if (all.p != 0 && all.p != 1 && !std::isinf(all.p)) {
    // Above this, powers that were too small to be normal numbers no longer matter.
    constexpr auto kLeastSound = static_cast<T>(std::same_as<T, float> ? 0x1p-100 : 0x1p-960);
    const bool is_sound = sum > kLeastSound && std::isfinite(sum);
    distance = all.p == 2 ? std::sqrt(sum) : static_cast<T>(pow(double{sum}, 1 / all.p));
    unsigned doubts = __ballot_sync(kAllLanes, is_wanted && !is_sound);
    for (; doubts != 0; doubts &= doubts - 1) {
      const int lane = __ffs(static_cast<int>(doubts)) - 1;
      const double settled =
          scaled_distance<T>(all, {left.data, shuffle_from(left.offset, lane), left.stride},
                             {right.data, shuffle_from(right.offset, lane), right.stride});
      if (static_cast<int>(threadIdx.x) % kWarpSize == lane) distance = static_cast<T>(settled);
    }
  }
  if (is_wanted) store_float(all.out, all.out_dtype, index, distance);
}

// Before sm_90, a tile of distances needs a few registers too many for two to be resident.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
constexpr bool kTilesFitTwice = false;
#else
constexpr bool kTilesFitTwice = true;
#endif

template <Norm kNorm, class T>
__global__ void __launch_bounds__(kSumThreads,
                                  kNorm == Norm::Any || !kTilesFitTwice ? 1 : kResidentTiles<T>)
    tiles_kernel(const __grid_constant__ Distances all, int64_t down, int64_t across) {
  for (int64_t tile = blockIdx.x; tile < all.batch * down * across; tile += gridDim.x) {
    const int64_t matrix = tile / across / down;
    const int64_t top = tile / across % down * kTileSize;
    const int64_t first = tile % across * kTileSize;
    if (all.is_triangle && first < top) continue;
    const auto offsets = all.batch_offsets(matrix);
    const TileSide rows{all.left.point(offsets.of[0], top), all.left.spacing, all.left.count - top};
    const TileSide columns{all.right.point(offsets.of[1], first), all.right.spacing,
                           all.right.count - first};
    const auto store = [&](int row, int column, T sum) {
      store_distance(all, all.has(top + row, first + column),
                     all.index_of(matrix, top + row, first + column), sum,
                     all.left.point(rows.first.offset, row),
                     all.right.point(columns.first.offset, column));
    };
    const AddPower<kNorm, T> fold{static_cast<T>(all.p)};
    fold_tile<T>(rows, columns, all.dtype, all.features, fold, store);
  }
}

template <class T>
__global__ void __launch_bounds__(kSumThreads, 2)
    pairs_kernel(const __grid_constant__ Distances all, int64_t pairs, SumTeam team) {
  const AddPower<Norm::Any, T> fold{static_cast<T>(all.p)};
  team.for_each_sum(pairs, [&](int64_t pair, bool is_real) {
    const int64_t line = is_real ? pair / all.right.count : 0;
    const int64_t matrix = line / all.left.count;
    const int64_t row = line % all.left.count;
    const int64_t column = pair % all.right.count;
    const bool is_wanted = is_real && all.has(row, column);
    const auto offsets = all.batch_offsets(matrix);
    const Run left = all.left.point(offsets.of[0], row);
    const Run right = all.right.point(offsets.of[1], column);
    const int64_t length = is_wanted ? all.features : 0;
    const auto total =
        team.join(fold_runs<T, false>(left, right, all.dtype, length, team, fold), fold);
    store_distance(all, is_wanted && team.lane() == 0, all.index_of(matrix, row, column),
                   static_cast<T>(total), left, right);
  });
}

/// Tiles pay unless they would be nearly empty, or so few that the device would idle for long.
bool suits_tiles(const Distances& all, int64_t tiles) {
  constexpr int64_t kFewPoints = 8;
  constexpr int64_t kManyFeatures = 256;
  constexpr int64_t kGainOfTiles = 8;  // about, on one multiprocessor
  if (std::min(all.left.count, all.right.count) <= kFewPoints) return false;
  return all.features < kManyFeatures || tiles * kGainOfTiles >= device_limits().multiprocessors;
}

template <class T>
void measure_in(const Distances& all) {
  const int64_t down = ceil_div(all.left.count, kTileSize);
  const int64_t across = ceil_div(all.right.count, kTileSize);
  const int64_t tiles = all.batch * down * across;
  if (suits_tiles(all, tiles)) {
    auto* kernel = all.p == 2 ? tiles_kernel<Norm::Two, T> : tiles_kernel<Norm::Any, T>;
    if constexpr (std::same_as<T, float>) {
      if (all.p == 1) kernel = tiles_kernel<Norm::One, T>;
      if (all.p == kInfinity) kernel = tiles_kernel<Norm::Infinity, T>;
    }
    return launch(kernel, {blocks_for(tiles, 1), kSumThreads, kTileSharedBytes<T>}, all, down,
                  across);
  }
  const int64_t pairs = all.batch * all.left.count * all.right.count;
  const SumTeam team = SumTeam::for_terms(all.features, pairs);
  launch(pairs_kernel<T>, {blocks_for(pairs, team.per_block()), kSumThreads, SumTeam::kSharedBytes},
         all, pairs, team);
}

void measure(const Tensor& out, IntList batch_sizes, const Tensor& left, const Tensor& right,
             double p, bool is_triangle) {
  if (left.size(-1) == 0) return fill(out, 0);
  // A fold in float32 takes such a p for infinity, and so must the root that follows it.
  if (p > std::numeric_limits<float>::max()) p = kInfinity;
  StridedLoop batch(batch_sizes);
  for (const Tensor* points : {&left, &right}) {
    batch.add(points->sizes().drop_last(2), points->strides().drop_last(2));
  }
  const auto points_of = [](const Tensor& tensor) {
    return Points{tensor.data(), tensor.size(-2), tensor.stride(-2), tensor.stride(-1)};
  };
  const Distances all{.out = out.mutable_data(),
                      .out_dtype = out.dtype(),
                      .dtype = left.dtype(),
                      .is_triangle = is_triangle,
                      .p = p,
                      .features = left.size(-1),
                      .left = points_of(left),
                      .right = points_of(right),
                      .batch = batch.numel(),
                      .batch_offsets = OffsetMap<int64_t, 2>(batch.merge())};
  if (left.dtype() == DType::Float64) return measure_in<double>(all);
  measure_in<float>(all);
}

}  // namespace

void cdist(const Tensor& out, const Tensor& x1, const Tensor& x2, double p) {
  measure(out, out.sizes().drop_last(2), x1, x2, p, false);
}

void pdist(const Tensor& out, const Tensor& self, double p) {
  measure(out, {}, self, self, p, true);
}

}  // namespace opsmith::cuda
