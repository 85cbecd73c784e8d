// Scattering where an index stands for a row of terms, as in embeddings and graph networks. The
// indices are sorted, so each row of the result is totalled in one go, and threads share the rows.
#include <opsmith/kernels/cpu/copy/cast.h>
#include <opsmith/kernels/cpu/index/scatter_methods.h>
#include <opsmith/kernels/cpu/support/long_tasks.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>
#include <opsmith/kernels/cpu/support/scratch.h>

#include <algorithm>
#include <numeric>
#include <span>

namespace opsmith::cpu {
namespace {

/// This many rows of terms, and this many of their columns, are folded at a time.
constexpr int64_t kBatchRows = 4;
constexpr int64_t kBatchColumns = 512;

/// The rows of terms come in no order that the processor could foresee.
constexpr int64_t kRowsAhead = 12;

/// With more places than this for each term, comparing is faster than counting.
constexpr int64_t kMostCountedPlaces = 64;

struct Route {
  int64_t place;
  int64_t source;

  auto operator<=>(const Route&) const = default;
};

/// A line of indices, in the order of their places and then of their positions.
class SortedRoutes {
 public:
  SortedRoutes(int64_t count, int64_t length)
      : memory_(2 * count),
        routes_(reinterpret_cast<Route*>(memory_.data()), count),
        length_(length) {}

  std::span<const Route> of(const Source& index) {
    if (index.data != std::exchange(sorted_line_, index.data)) sort(index);
    return routes_;
  }

 private:
  void sort(const Source& index) {
    const int64_t count = std::ssize(routes_);
    Scratch<int64_t> packed(count);
    int64_t* const places = packed.data();
    convert({places, DType::Int64}, index, count);
    if (length_ / kMostCountedPlaces > count) {
      for (int64_t source = 0; source < count; ++source) {
        routes_[source] = {places[source], source};
      }
      std::ranges::sort(routes_);
      return;
    }
    Scratch<int64_t> counters(length_ + 1);
    int64_t* const next = counters.data();
    std::fill_n(next, length_ + 1, 0);
    std::for_each_n(places, count, [&](int64_t place) { ++next[place + 1]; });
    std::partial_sum(next, next + length_, next);
    for (int64_t source = 0; source < count; ++source) {
      routes_[next[places[source]]++] = {places[source], source};
    }
  }

  Scratch<int64_t> memory_;
  std::span<Route> routes_;
  int64_t length_;
  const void* sorted_line_ = nullptr;
};

/// Totals the runs of routes that share a place.
class RowFolder {
 public:
  RowFolder(const Scatter& scatter, const ScatterLines::Operands& lines, int64_t width,
            std::span<const Route> routes)
      : scatter_(scatter),
        loops_(FoldLoops::of(scatter.fold, scatter.out.dtype())),
        widen_(find_cast(loops_.term_dtype, lines.src.dtype)),
        out_{lines.out.data, lines.out.dtype, lines.out.row_stride, lines.out.stride},
        src_{lines.src.data, lines.src.dtype, lines.src.row_stride, lines.src.stride},
        width_(width),
        routes_(routes) {}

  /// Takes the runs that start from `begin` and before `end`.
  void fold_runs(int64_t begin, int64_t end) const {
    if (begin > 0) begin = end_of_run(begin - 1);
    while (begin < end) {
      const int64_t next = end_of_run(begin);
      fold_run(begin, next);
      begin = next;
    }
  }

 private:
  int64_t end_of_run(int64_t rank) const {
    const int64_t place = routes_[rank].place;
    while (rank < std::ssize(routes_) && routes_[rank].place == place) {
      ++rank;
    }
    return rank;
  }

  void fold_run(int64_t begin, int64_t end) const {
    const Target row = out_.at(routes_[begin].place, 0);
    if (scatter_.fold == ScatterFold::Assign) {
      return convert(row, src_.at(routes_[end - 1].source, 0), width_);
    }
    alignas(64) int64_t memory[kBatchColumns];
    const Target totals{memory, loops_.total_dtype};
    const Source identity{loops_.identity, totals.dtype, 0};
    const int64_t terms = end - begin + (scatter_.include_self ? 1 : 0);
    for (int64_t column = 0; column < width_; column += kBatchColumns) {
      const int64_t columns = std::min(kBatchColumns, width_ - column);
      convert(totals, scatter_.include_self ? Source(row.at(0, column)) : identity, columns);
      for (int64_t rank = begin; rank < end; rank += kBatchRows) {
        fold_batch(memory, rank, std::min(kBatchRows, end - rank), column, columns);
      }
      if (scatter_.fold == ScatterFold::Mean) divide_sums(totals, &terms, 0, columns);
      convert(row.at(0, column), totals, columns);
    }
  }

  void fold_batch(void* totals, int64_t rank, int64_t count, int64_t column,
                  int64_t columns) const {
    alignas(64) int64_t buffers[kBatchRows][kBatchColumns];
    const void* rows[kBatchRows];
    for (int64_t i = 0; i < count; ++i) {
      if (const int64_t later = rank + i + kRowsAhead; later < std::ssize(routes_)) {
        prefetch_run(src_.at(routes_[later].source, column), columns);
      }
      const Source terms = src_.at(routes_[rank + i].source, column);
      rows[i] = buffers[i];
      if (terms.stride != 1) {
        convert({buffers[i], loops_.term_dtype}, terms, columns);
      } else if (terms.dtype != loops_.term_dtype) {
        widen_(buffers[i], terms.data, static_cast<size_t>(columns));
      } else {
        rows[i] = terms.data;
      }
    }
    loops_.fold_rows(totals, rows, count, columns);
  }

  const Scatter& scatter_;
  FoldLoops loops_;
  Cast widen_;
  Target out_;  // with a row for each place
  Source src_;  // with a row for each source
  int64_t width_;
  std::span<const Route> routes_;
};

}  // namespace

void scatter_by_rows(const Scatter& scatter, const ScatterLines& lines) {
  const int64_t width = lines.neighbours();
  const int64_t count = scatter.count();
  const Tiling matrices(lines.nest(), {width, 1});
  const auto fold_matrices = [&](int64_t begin, int64_t end) {
    SortedRoutes sorted(count, scatter.length());
    for (int64_t i = begin; i < end; ++i) {
      const ScatterLines::Operands matrix = lines.at(matrices[i]);
      const RowFolder folder(scatter, matrix, width, sorted.of(matrix.index));
      parallel_for(count, grain_for(width),
                   [&](int64_t first, int64_t last) { folder.fold_runs(first, last); });
    }
  };
  parallel_for_divisible(matrices.count(), grain_for(count * width),
                         divide_up(count, grain_for(width)), fold_matrices);
}

}  // namespace opsmith::cpu
