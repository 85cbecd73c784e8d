// The inner loops of the scatters. They exist for a few types, to which the others are converted.
#pragma once

#include <opsmith/kernels/common/scatter.h>
#include <opsmith/kernels/cpu/copy/streaming.h>
#include <opsmith/kernels/cpu/copy/tiling.h>

#include <algorithm>

namespace opsmith::cpu {

struct FoldLoops {
  /// For elements of `dtype`. Assigning has no identity, and folds no rows.
  static FoldLoops of(ScatterFold fold, DType dtype);

  DType total_dtype;
  DType term_dtype;
  const void* identity;

  /// Folds each of a matrix of terms, row by row, into the total that lies its int64 index times
  /// `step` past the same element of `totals`. Returns false at an index that is not below
  /// `length`.
  bool (*scatter)(Target totals, int64_t step, uint64_t length, Source index, Source terms,
                  TileShape shape);

  /// Folds `count` packed rows of terms into one packed row of totals.
  void (*fold_rows)(void* totals, const void* const* rows, int64_t count, int64_t columns);
};

/// Asks for the start of a packed run. The processor takes over once it has seen that.
[[gnu::always_inline]] inline void prefetch_run(const Source& run, int64_t count) {
  constexpr int64_t kMostBytes = 512;
  if (run.stride != 1) return;
  const auto* bytes = static_cast<const char*>(run.data);
  const int64_t last = std::min(count * element_size(run.dtype), kMostBytes) - 1;
  for (int64_t byte = 0; byte < last; byte += kLineBytes) {
    __builtin_prefetch(bytes + byte);
  }
  __builtin_prefetch(bytes + last);
}

/// Turns packed sums of float64 or int64 into means. `counts` lie `stride` apart, and may be 0.
void divide_sums(const Target& sums, const int64_t* counts, int64_t stride, int64_t size);

}  // namespace opsmith::cpu
