// Products that are too small or too thin for packed panels to pay.
#include <opsmith/kernels/cpu/gemm/dots.h>
#include <opsmith/kernels/cpu/gemm/methods.h>
#include <opsmith/kernels/cpu/gemm/workspace.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

/// The sums of a block of dot products, which stay in the L1 cache.
constexpr int64_t kDotSums = 2048;

/// Widens a matrix to rows of at least `width` words, and returns their stride. Short rows are much
/// quicker to take as one long one.
int64_t pack_tightly(void* to, const Source& from, int64_t rows, int64_t columns, int64_t width) {
  const bool is_one_row = from.stride == 1 && from.row_stride == columns && columns == width;
  const int64_t stride = is_one_row ? columns : round_up(columns, kPackedMultiple);
  pack(wide_word(from.dtype), to, stride, from, is_one_row ? 1 : rows,
       is_one_row ? rows * columns : columns);
  return stride;
}

/// The wide words of a left factor: in place if it has them, and otherwise packed into `buffer`.
LeftRows wide_rows(const Source& left, int64_t rows, int64_t depth, void* buffer) {
  const int64_t size = word_size(wide_word(left.dtype));
  if (element_size(left.dtype) == size)
    return {left.data, left.row_stride * size, left.stride * size};
  return {buffer, pack_tightly(buffer, left, rows, depth, depth) * size, size};
}

}  // namespace

void multiply_small(const Product& product) {
  alignas(64) uint64_t left[kSmallSize * kSmallSize];
  alignas(64) uint64_t right[kSmallSize * kSmallSize];
  alignas(64) uint64_t sums[kSmallSize * kSmallSize];
  const Word word = wide_word(product.left.dtype);
  const int64_t width = round_up(product.columns, kColumnMultiple);
  const int64_t right_stride =
      pack_tightly(right, product.right, product.depth, product.columns, width);
  multiply_panel({.word = word,
                  .left = wide_rows(product.left, product.rows, product.depth, left),
                  .right = right,
                  .right_stride = right_stride,
                  .sums = sums,
                  .sums_stride = width,
                  .rows = product.rows,
                  .columns = width,
                  .depth = product.depth});
  finish(product.epilogue, sums, width, product.rows, product.columns);
}

void multiply_as_dots(const Product& product) {
  constexpr int64_t kBlockRows = 16;
  alignas(64) uint64_t sums[kDotSums];
  const int64_t block_columns = kDotSums / std::min(product.rows, kBlockRows);
  for (int64_t row = 0; row < product.rows; row += kBlockRows) {
    for (int64_t column = 0; column < product.columns; column += block_columns) {
      const DotProducts block{.left = product.left.at(row, 0),
                              .right = product.right.at(0, column),
                              .sums = sums,
                              .sums_stride = block_columns,
                              .rows = std::min(kBlockRows, product.rows - row),
                              .columns = std::min(block_columns, product.columns - column),
                              .depth = product.depth};
      multiply_dots(block);
      finish(product.epilogue.at(row, column), sums, block_columns, block.rows, block.columns);
    }
  }
}

void multiply_by_streaming(const Product& product, int64_t slice_depth) {
  constexpr int64_t kBlockColumns = 4096;
  const DType dtype = product.right.dtype;
  const Word word = wide_word(dtype);
  const int64_t size = word_size(word);
  const int64_t sums_stride = padded_stride(std::min(product.columns, kBlockColumns));
  const int64_t left_stride = round_up(slice_depth, kPackedMultiple);
  Workspace workspace({product.rows * sums_stride * size, product.rows * left_stride * size,
                       slice_depth * kPackedMultiple * size});
  char* const sums = workspace.part(0);

  for (int64_t column = 0; column < product.columns; column += kBlockColumns) {
    const int64_t columns = std::min(kBlockColumns, product.columns - column);
    const int64_t whole = columns - columns % kColumnMultiple;
    for (int64_t k = 0; k < product.depth; k += slice_depth) {
      const int64_t depth = std::min(slice_depth, product.depth - k);
      const Source right = product.right.at(k, column);
      PanelProduct slice{
          .word = word,
          .left = wide_rows(product.left.at(0, k), product.rows, depth, workspace.part(1)),
          .right = right.data,
          .right_stride = right.row_stride,
          .sums = sums,
          .sums_stride = sums_stride,
          .rows = product.rows,
          .columns = whole,
          .depth = depth,
          .accumulates = k > 0};
      is_reduced_float(dtype) ? multiply_narrow_panel(slice, dtype) : multiply_panel(slice);
      if (whole == columns) continue;

      // Reading the last few columns in place would go past the end of a row.
      pack(word, workspace.part(2), kPackedMultiple, right.at(0, whole), depth, columns - whole);
      slice.right = workspace.part(2);
      slice.right_stride = kPackedMultiple;
      slice.sums = sums + whole * size;
      slice.columns = kColumnMultiple;
      multiply_panel(slice);
    }
    finish(product.epilogue.at(0, column), sums, sums_stride, product.rows, columns);
  }
}

}  // namespace opsmith::cpu
