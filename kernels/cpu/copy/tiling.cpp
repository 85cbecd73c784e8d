#include <opsmith/kernels/cpu/copy/tiling.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace opsmith::cpu {
namespace {

/// A tile with fewer elements would spend most of its time on being set up.
constexpr int64_t kSmallTile = 128;

/// Tiles are cut at multiples of these, so that they hold whole vectors and whole blocks.
constexpr int64_t kTileColumnMultiple = 32;
constexpr int64_t kTileRowMultiple = 8;

/// At most `limit`, and a multiple of `multiple` unless it is all of `size` or is too small.
int64_t cut(int64_t size, int64_t limit, int64_t multiple) {
  if (size <= limit) return std::max<int64_t>(size, 1);
  return limit < multiple ? limit : limit - limit % multiple;
}

/// Takes the lowest digit off a number in a mixed radix. Small nests never divide.
int64_t take_digit(int64_t& number, int64_t radix) {
  if (number < radix) return std::exchange(number, 0);
  if (radix == 1) return 0;
  const int64_t digit = number % radix;
  number /= radix;
  return digit;
}

}  // namespace

LoopNest::LoopNest(IntList sizes, uint32_t dims) : source_rank_(sizes.size()) {
  for (size_t dim = sizes.size(); dim-- > 0;) {
    if (sizes[dim] == 1 || (dims >> dim & 1U) == 0) continue;
    axes_[rank_].size = sizes[dim];
    source_dims_[rank_] = static_cast<uint8_t>(dim);
    order_[rank_] = static_cast<uint8_t>(rank_);
    ++rank_;
  }
}

void LoopNest::add_operand(IntList sizes, IntList strides) {
  for (size_t i = 0; i < rank_; ++i) {
    const size_t from_end = source_rank_ - source_dims_[i];
    const bool varies = from_end <= sizes.size() && sizes[sizes.size() - from_end] != 1;
    axes_[i].strides[operands_] = varies ? strides[sizes.size() - from_end] : 0;
  }
  ++operands_;
}

void LoopNest::add_operand(const Tensor& tensor) {
  // The strides of an empty tensor lead nowhere, and may be large enough to overflow an offset.
  if (tensor.numel() == 0) return add_operand({}, {});
  add_operand(tensor.sizes(), tensor.strides());
}

void LoopNest::simplify() {
  for (size_t i = 1; i < rank_; ++i) {
    size_t place = i;
    // Loops that nothing tells apart from this one do not stop it.
    for (size_t j = i; j-- > 0;) {
      if (is_inside((*this)[j], (*this)[i])) break;
      if (is_inside((*this)[i], (*this)[j])) place = j;
    }
    move_axis(i, place);
  }

  const auto continues = [this](const Axis& inner, const Axis& outer) {
    for (size_t k = 0; k < operands_; ++k) {
      if (outer.strides[k] != inner.strides[k] * inner.size) return false;
    }
    return true;
  };
  size_t merged = std::min<size_t>(rank_, 1);
  for (size_t i = 1; i < rank_; ++i) {
    Axis& inner = axes_[order_[merged - 1]];
    if (continues(inner, (*this)[i])) {
      inner.size *= (*this)[i].size;
    } else {
      order_[merged++] = order_[i];
    }
  }

  for (rank_ = merged; rank_ < 2; ++rank_) {
    order_[rank_] = static_cast<uint8_t>(kMaxRank + rank_);
    Axis& filler = axes_[order_[rank_]];
    filler.size = 1;
    std::fill_n(filler.strides, operands_, 0);
  }
}

void LoopNest::choose_rows() {
  if (rank_ == 2) return;
  // A transposed operand's innermost loop has to be in the tile, or its cache lines go to waste.
  for (size_t k = 0; k < operands_; ++k) {
    size_t innermost = 0;
    for (size_t i = 1; i < rank_; ++i) {
      if (runs_across((*this)[innermost].strides[k], (*this)[i].strides[k])) innermost = i;
    }
    if (innermost != 0) {
      move_axis(innermost, 1);
      break;
    }
  }
  if ((*this)[0].size * (*this)[1].size < kSmallTile) move_axis(find_longest(1), 1);
}

void LoopNest::lead_with_longest() { move_axis(find_longest(0), 0); }

bool LoopNest::is_inside(const Axis& a, const Axis& b) const {
  for (size_t k = 0; k < operands_; ++k) {
    const int64_t first = std::abs(a.strides[k]);
    const int64_t second = std::abs(b.strides[k]);
    if (first != 0 && second != 0 && first != second) return first < second;
  }
  return false;
}

bool LoopNest::is_transposed(const Axis& columns, const Axis& rows) const {
  for (size_t k = 0; k < operands_; ++k) {
    if (runs_across(columns.strides[k], rows.strides[k])) return true;
  }
  return false;
}

int64_t LoopNest::numel() const {
  int64_t product = 1;
  for (size_t i = 0; i < rank_; ++i) {
    product *= (*this)[i].size;
  }
  return product;
}

size_t LoopNest::find_longest(size_t first) const {
  size_t longest = first;
  for (size_t i = first + 1; i < rank_; ++i) {
    if ((*this)[i].size > (*this)[longest].size) longest = i;
  }
  return longest;
}

void LoopNest::move_axis(size_t from, size_t to) {
  // Unrolled, this draws a false warning of an overflow from GCC 12 for Arm.
#pragma GCC unroll 1
  for (size_t i = from; i > to; --i) {
    std::swap(order_[i], order_[i - 1]);
  }
}

int64_t square_rows(int64_t capacity) {
  const auto bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(capacity)));
  return int64_t{1} << (std::max(bits - 2, 0) / 2);
}

TileShape fit_tile(TileShape whole, int64_t capacity, int64_t min_rows) {
  if (whole.columns * whole.rows <= capacity && whole.columns > 0 && whole.rows > 0) return whole;
  const int64_t rows = std::clamp<int64_t>(whole.rows, 1, min_rows);
  const int64_t columns = cut(whole.columns, capacity / rows, kTileColumnMultiple);
  return {columns, cut(whole.rows, capacity / columns, kTileRowMultiple)};
}

TileShape fit_tile(const LoopNest& nest, int64_t capacity) {
  const int64_t min_rows = nest.is_transposed(nest[0], nest[1]) ? square_rows(capacity) : 1;
  return fit_tile({nest[0].size, nest[1].size}, capacity, min_rows);
}

Tiling::Tiling(const LoopNest& nest, TileShape shape)
    : nest_(nest),
      shape_(shape),
      across_(divide_up(nest[0].size, shape.columns)),
      down_(divide_up(nest[1].size, shape.rows)),
      count_(across_ * down_) {
  for (size_t i = 2; i < nest.rank(); ++i) {
    count_ *= nest[i].size;
  }
}

Tile Tiling::operator[](int64_t index) const {
  const Axis& columns = nest_[0];
  const Axis& rows = nest_[1];
  const int64_t column = take_digit(index, across_) * shape_.columns;
  const int64_t row = take_digit(index, down_) * shape_.rows;

  Tile tile;
  tile.columns = std::min(shape_.columns, columns.size - column);
  tile.rows = std::min(shape_.rows, rows.size - row);
  for (size_t k = 0; k < nest_.operands(); ++k) {
    tile.offsets[k] = column * columns.strides[k] + row * rows.strides[k];
  }
  for (size_t i = 2; index != 0; ++i) {
    const int64_t position = take_digit(index, nest_[i].size);
    for (size_t k = 0; k < nest_.operands(); ++k) {
      tile.offsets[k] += position * nest_[i].strides[k];
    }
  }
  return tile;
}

}  // namespace opsmith::cpu
