// Turns the sizes and strides of several operands into a short nest of loops, and that into tiles.
#pragma once

#include <opsmith/core/parallel.h>
#include <opsmith/core/tensor.h>

namespace opsmith::cpu {

inline constexpr size_t kMaxOperands = 17;

/// A thread is worth waking for this many elements.
inline constexpr int64_t kParallelGrain = 16384;

/// The same for work that does little but move them. Waking a thread that still spins takes about
/// 1.5 microseconds, in which another adds 25,000 floats.
inline constexpr int64_t kCheapGrain = 32768;

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// `parallel_for` over consecutive elements, in which threads meet at the edges of cache lines.
template <class Body>
void parallel_runs(int64_t count, int64_t grain, const Body& body) {
  constexpr int64_t kBlock = 64;
  if (count < 2 * grain) return body(int64_t{0}, count);
  const int64_t blocks = count / kBlock;
  parallel_for(blocks, grain / kBlock, [&](int64_t begin, int64_t end) {
    body(begin * kBlock, end == blocks ? count : end * kBlock);
  });
}

/// One loop of a nest, with a stride in elements for each operand.
struct Axis {
  int64_t size;
  int64_t strides[kMaxOperands];
};

/// The loops that visit every element, innermost first. There are always at least two.
class LoopNest {
 public:
  /// Starts a nest over the dimensions of `sizes` whose bits are set in `dims`.
  explicit LoopNest(IntList sizes, uint32_t dims = ~0U);

  /// Adds an operand that broadcasts to the nest's sizes.
  void add_operand(IntList sizes, IntList strides);
  void add_operand(const Tensor& tensor);

  /// Sorts the loops into memory order, as the earliest operand that tells two apart has it, and
  /// merges those that continue one another. Call it once, after the last operand.
  void simplify();

  /// Picks the loop that suits the rows of a tile, and makes it the second.
  void choose_rows();

  /// Makes the longest loop the first.
  void lead_with_longest();

  /// Whether `a` lies inside `b` in memory; false if no operand tells them apart.
  bool is_inside(const Axis& a, const Axis& b) const;

  /// Whether some operand would rather be walked along `rows` than along `columns`.
  bool is_transposed(const Axis& columns, const Axis& rows) const;

  const Axis& operator[](size_t index) const { return axes_[order_[index]]; }
  size_t rank() const { return rank_; }
  size_t operands() const { return operands_; }
  int64_t numel() const;

 private:
  size_t find_longest(size_t first) const;
  void move_axis(size_t from, size_t to);

  size_t source_rank_;
  size_t rank_ = 0;
  size_t operands_ = 0;
  uint8_t source_dims_[kMaxRank];  // the dimension behind each of axes_
  uint8_t order_[kMaxRank];        // indices into axes_, which are too large to shuffle
  Axis axes_[kMaxRank + 2];
};

struct TileShape {
  int64_t columns;
  int64_t rows;
};

/// Whether the rows of a matrix lie closer together than its columns.
constexpr bool runs_across(int64_t stride, int64_t row_stride) {
  return row_stride != 0 && __builtin_llabs(row_stride) < __builtin_llabs(stride);
}

/// The rows of a tile that is nearly square, as a transposed operand needs.
int64_t square_rows(int64_t capacity);

/// The widest tile of at most `capacity` elements that has `min_rows` rows, if `whole` has as many.
TileShape fit_tile(TileShape whole, int64_t capacity, int64_t min_rows);

/// The same for the two inner loops of a nest.
TileShape fit_tile(const LoopNest& nest, int64_t capacity);

struct Tile : TileShape {
  /// Where the tile starts in each operand, in elements.
  int64_t offsets[kMaxOperands];
};

/// A nest cut into numbered tiles along its two inner loops.
class Tiling {
 public:
  Tiling(const LoopNest& nest, TileShape shape);

  int64_t count() const { return count_; }
  Tile operator[](int64_t index) const;

  /// How many tiles a thread should have at the least, to have this many elements.
  int64_t grain(int64_t elements = kParallelGrain) const {
    return divide_up(elements, shape_.columns * shape_.rows);
  }

 private:
  const LoopNest& nest_;
  TileShape shape_;
  int64_t across_;
  int64_t down_;
  int64_t count_;
};

}  // namespace opsmith::cpu
