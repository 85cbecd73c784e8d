// Pooling with a team of threads for each window, or several teams if the windows are few. Floats
// are summed in float64, so a long sum does not drift.
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/team.cuh>
#include <opsmith/kernels/cuda/pool/windows.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = StridedTeam::kSharedBlock;
constexpr int kLeastBlocks = 3;  // on a multiprocessor; ptxas would spill to make room for more
constexpr int kLoadsInFlight = 4;
constexpr int64_t kTapsPerThread = 12;

template <class T, class Folder>
using Total =
    std::conditional_t<std::integral<T>, int64_t,
                       std::conditional_t<std::same_as<Folder, Mean>, double, Compute<T>>>;

/// Folds every `step`-th tap of one plane of the window from tap `first` on, counting row by row.
template <class T, class Folder>
__device__ Total<T, Folder> fold_taps(const T* input, const Windows<int64_t>& windows,
                                      const Window<int64_t>& window, int64_t first, int64_t step) {
  const T neutral = Folder::template neutral<T>();
  auto total = convert<Total<T, Folder>>(neutral);
  const int64_t width = window.columns.count;
  const int64_t taps = window.rows.count * width;
  if (first >= taps) return total;

  // A step is some rows and some columns, and one row more if that passes the window's edge. The
  // offsets are unsigned since those past the last tap, which are not used, may overflow.
  const uint64_t down = static_cast<uint64_t>(windows.row_stride) * windows.rows.dilation();
  const uint64_t across = static_cast<uint64_t>(windows.column_stride) * windows.columns.dilation();
  const uint64_t advance = step / width * down + step % width * across;
  const uint64_t wrap = down - width * across;
  int64_t column = first % width;
  uint64_t offset = first / width * down + column * across;
  input += window.input_offset + window.rows.first * windows.row_stride +
           window.columns.first * windows.column_stride;

#pragma unroll 1
  for (int64_t tap = first; tap < taps;) {
    T values[kLoadsInFlight];
#pragma unroll
    for (T& value : values) {
      value = tap < taps ? input[static_cast<int64_t>(offset)] : neutral;
      tap += step;
      offset += advance;
      column += step % width;
      if (column >= width) {
        column -= width;
        offset += wrap;
      }
    }
#pragma unroll
    for (const T value : values) {
      total = Folder{}(total, convert<Total<T, Folder>>(value));
    }
  }
  return total;
}

/// The totals of the teams that share a window, [window, piece].
template <class Sum>
struct Partials {
  Sum* totals = nullptr;
  int pieces = 0;
};

/// With several blocks along y, it folds the taps into `partials`. With one it writes the results:
/// from the partials if there are any, and otherwise from the taps.
template <class T, class Folder>
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    large_windows_kernel(T* out, const T* input, const __grid_constant__ Windows<int64_t> windows,
                         StridedTeam team, Partials<Total<T, Folder>> partials) {
  using Sum = Total<T, Folder>;
  const int64_t number = team.task();
  const bool has_work = number < windows.count;
  const Window<int64_t> window = windows[has_work ? number : 0];

  const auto neutral = convert<Sum>(Folder::template neutral<T>());
  Sum total = neutral;
  if (has_work && gridDim.y == 1 && partials.pieces > 0) {
#pragma unroll 1
    for (int piece = team.lane(); piece < partials.pieces; piece += team.size()) {
      total = Folder{}(total, partials.totals[number * partials.pieces + piece]);
    }
  } else if (has_work) {
#pragma unroll 1
    for (int64_t z = 0; z < window.planes.count; ++z) {
      const int64_t plane = window.planes.first + z * windows.planes.dilation();
      total = Folder{}(total, fold_taps<T, Folder>(input + plane * windows.plane_stride, windows,
                                                   window, blockIdx.y * team.size() + team.lane(),
                                                   gridDim.y * team.size()));
    }
  }
  total = team.reduce(total, Folder{}, neutral);

  if (!has_work || team.lane() != 0) return;
  if (gridDim.y > 1) {
    partials.totals[number * partials.pieces + blockIdx.y] = total;
  } else {
    out[window.out_offset] = convert<T>(Folder::finish(total, windows.divisor(window)));
  }
}

template <class T, class Folder>
void fold_in_teams(const Pooling& pooling) {
  using Sum = Total<T, Folder>;
  const int64_t channels = pooling.input.size(kChannels);
  const Windows<int64_t> windows(pooling, channels);
  const auto fold = [&](const StridedTeam& team, unsigned height, Partials<Sum> partials) {
    launch(large_windows_kernel<T, Folder>, team.shape<Sum>(height), pooling.out.mutable_data<T>(),
           pooling.input.data<T>(), windows, team, partials);
  };

  const int64_t taps = pooling.taps_in_plane();
  const StridedTeam team =
      pooling.is_channels_last
          ? StridedTeam::interleaved(taps, kTapsPerThread, windows.count, channels)
          : StridedTeam(taps, kTapsPerThread, windows.count);
  const auto pieces = static_cast<int>(team.pieces(taps));
  if (pieces == 1) return fold(team, 1, {});
  const Tensor memory = workspace(windows.count * pieces * int64_t{sizeof(Sum)});
  const Partials<Sum> partials{static_cast<Sum*>(memory.mutable_data()), pieces};
  fold(team, pieces, partials);
  fold(StridedTeam(pieces, 2, windows.count), 1, partials);
}

}  // namespace

void pool_large_windows(const Pooling& pooling) {
  visit_dtype(pooling.input.dtype(), [&]<class T>(std::type_identity<T>) {
    if constexpr (std::floating_point<Compute<T>> || std::same_as<T, int64_t>) {
      if (pooling.op.fold == Fold::Mean) return fold_in_teams<T, Mean>(pooling);
    }
    if constexpr (!std::same_as<T, bool>) fold_in_teams<T, Maximum>(pooling);
  });
}

}  // namespace opsmith::cuda
