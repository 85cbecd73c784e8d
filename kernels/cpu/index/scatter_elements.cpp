// Scattering term by term, into the totals of as many neighbouring lines as the cache holds.
#include <opsmith/kernels/cpu/index/gather.h>
#include <opsmith/kernels/cpu/index/scatter_methods.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>
#include <opsmith/kernels/cpu/support/scratch.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

/// Terms and indices of another dtype are converted this many at a time.
constexpr int64_t kChunk = 1024;

/// A tile has about this many places, unless its lines are interleaved.
constexpr int64_t kTilePlaces = 1024;

/// Then it is a strip of whole cache lines, whose totals should stay in the second-level cache.
constexpr int64_t kStripPlaces = 16384;
constexpr int64_t kStripMultiple = 16;

/// A strip is moved this many rows at a time, while the next ones are fetched.
constexpr int64_t kMovedRows = 4;

/// Lines with fewer terms are walked side by side, so that the inner loop is long.
constexpr int64_t kFewTerms = 4;

template <class Void>
Strided<Void> transposed(const Strided<Void>& matrix) {
  return {matrix.data, matrix.dtype, matrix.row_stride, matrix.stride};
}

Source converted(const Source& matrix, DType dtype, TileShape shape, void* buffer) {
  if (matrix.dtype == dtype) return matrix;
  const Target packed{buffer, dtype, 1, shape.columns};
  convert(packed, matrix, shape.columns, shape.rows);
  return packed;
}

/// The rows of a busy strip would take each other's places in the cache, unless they were packed.
bool folds_in_result(const Scatter& scatter, const ScatterLines& lines) {
  const bool is_busy_strip = lines.are_interleaved() && scatter.count() > scatter.length() / 2;
  return can_fold_in_result(scatter) && !is_busy_strip;
}

int64_t lines_in_tile(const Scatter& scatter, const ScatterLines& lines) {
  const bool visits_all = !scatter.is_in_place() || !folds_in_result(scatter, lines);
  const int64_t places = visits_all ? scatter.length() : scatter.count();
  if (!lines.are_interleaved()) {
    const int64_t work = std::max(places, scatter.count());
    return std::clamp<int64_t>(kTilePlaces / work, 1, lines.neighbours());
  }
  const int64_t share = divide_up(lines.nest().numel(), get_num_threads());
  const int64_t width = std::clamp<int64_t>(kStripPlaces / places, 1, share);
  return std::min(divide_up(width, kStripMultiple) * kStripMultiple, lines.neighbours());
}

/// One thread's work on tiles of up to `most_lines` lines.
class TileFolder {
 public:
  TileFolder(const Scatter& scatter, const ScatterLines& lines, int64_t most_lines)
      : scatter_(scatter),
        loops_(FoldLoops::of(scatter.fold, scatter.out.dtype())),
        length_(scatter.length()),
        count_(scatter.count()),
        in_result_(folds_in_result(scatter, lines)),
        is_interleaved_(lines.are_interleaved()),
        totals_(in_result_ ? 0 : most_lines * length_),
        counts_(scatter.fold == ScatterFold::Mean ? most_lines * length_ : 0) {}

  void fold(const ScatterLines::Operands& tile, int64_t lines) {
    const Target totals = in_result_ ? tile.out : packed(totals_, loops_.total_dtype, lines);
    if (totals.data != tile.self.data) move(totals, tile.self, lines);
    if (!scatter_.include_self) {
      const FoldLoops moves = FoldLoops::of(ScatterFold::Assign, totals.dtype);
      scatter(moves, totals, tile.index, {loops_.identity, moves.term_dtype, 0}, lines);
    }
    scatter(loops_, totals, tile.index, tile.src, lines);
    if (scatter_.fold == ScatterFold::Mean) divide(totals, tile.index, lines);
    if (!in_result_) move(tile.out, totals, lines);
  }

 private:
  /// In the order of the result.
  Target packed(Scratch<int64_t>& memory, DType dtype, int64_t lines) const {
    return {memory.data(), dtype, is_interleaved_ ? lines : 1, is_interleaved_ ? 1 : length_};
  }

  void move(const Target& to, const Source& from, int64_t lines) const {
    const bool is_strip = is_interleaved_ && std::max(to.stride, from.stride) > 2 * lines;
    if (!is_strip) return convert(to, from, length_, lines);
    const Source far_rows = transposed(from.stride > to.stride ? from : Source(to));
    for (int64_t place = 0; place < length_; place += kMovedRows) {
      for (int64_t row = kMovedRows; row < 2 * kMovedRows; ++row) {
        prefetch_run(far_rows.at(place + row, 0), lines);
      }
      convert(to.at(0, place), from.at(0, place), std::min(kMovedRows, length_ - place), lines);
    }
  }

  void divide(const Target& sums, const Source& index, int64_t lines) {
    static constexpr int64_t kOne = 1;
    std::fill_n(counts_.data(), lines * length_, scatter_.include_self ? 1 : 0);
    scatter(FoldLoops::of(ScatterFold::Sum, DType::Int64), packed(counts_, DType::Int64, lines),
            index, {&kOne, DType::Int64, 0}, lines);
    divide_sums(sums, counts_.data(), 1, lines * length_);
  }

  void scatter(const FoldLoops& loops, Target totals, Source index, Source terms,
               int64_t lines) const {
    const int64_t step = std::exchange(totals.stride, 0);
    TileShape whole{count_, lines};
    if (is_interleaved_ || count_ < kFewTerms) {
      totals = transposed(totals);
      index = transposed(index);
      terms = transposed(terms);
      whole = {lines, count_};
    }
    alignas(64) int64_t index_buffer[kChunk];
    alignas(64) int64_t term_buffer[kChunk];
    const TileShape chunk = fit_tile(whole, kChunk, 1);
    for (int64_t row = 0; row < whole.rows; row += chunk.rows) {
      for (int64_t column = 0; column < whole.columns; column += chunk.columns) {
        const TileShape shape{std::min(chunk.columns, whole.columns - column),
                              std::min(chunk.rows, whole.rows - row)};
        const Source places = converted(index.at(row, column), DType::Int64, shape, index_buffer);
        const Source values =
            converted(terms.at(row, column), loops.term_dtype, shape, term_buffer);
        if (!loops.scatter(totals.at(row, column), step, length_, places, values, shape)) {
          check_indices(scatter_.lookup());
        }
      }
    }
  }

  const Scatter& scatter_;
  FoldLoops loops_;
  int64_t length_;
  int64_t count_;
  bool in_result_;
  bool is_interleaved_;
  Scratch<int64_t> totals_;
  Scratch<int64_t> counts_;
};

}  // namespace

bool can_fold_in_result(const Scatter& scatter) {
  const DType dtype = scatter.out.dtype();
  return scatter.fold != ScatterFold::Mean &&
         FoldLoops::of(scatter.fold, dtype).total_dtype == dtype;
}

void scatter_by_elements(const Scatter& scatter, const ScatterLines& lines) {
  const int64_t most_lines = lines_in_tile(scatter, lines);
  const Tiling tiling(lines.nest(), {most_lines, 1});
  const int64_t grain = grain_for(most_lines * scatter.count());
  parallel_for(tiling.count(), grain, [&](int64_t begin, int64_t end) {
    TileFolder folder(scatter, lines, most_lines);
    for (int64_t i = begin; i < end; ++i) {
      const Tile tile = tiling[i];
      folder.fold(lines.at(tile), tile.columns);
    }
  });
}

}  // namespace opsmith::cpu
