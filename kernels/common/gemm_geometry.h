// The sizes and strides of a matrix product, for every back end and every op that makes one.
#pragma once

#include <opsmith/core/dims.h>

#include <optional>

namespace opsmith::inline kernel_detail {

/// Where the elements of a matrix are. Strides count elements, and may be zero or negative.
struct MatrixLayout {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  MatrixLayout transposed() const { return {columns, rows, column_stride, row_stride}; }
  int64_t offset(int64_t row, int64_t column) const {
    return row * row_stride + column * column_stride;
  }

  // The stride of a dimension of size 1 means nothing, so these do not look at it.
  bool has_dense_rows() const { return column_stride == 1 || columns <= 1; }
  bool has_dense_columns() const { return row_stride == 1 || rows <= 1; }
};

/// A tensor as a matrix: its last dimension gives the columns and all the others the rows. Empty
/// if those others cannot be walked with one stride.
OPSMITH_API std::optional<MatrixLayout> fold_to_matrix(IntList sizes, IntList strides);

/// The strides that repeat a tensor over a shape of `rank` dimensions.
OPSMITH_API Dims broadcast_strides(IntList sizes, IntList strides, size_t rank);

/// Where the matrices in the last two dimensions of a tensor are, once the dimensions before them
/// are broadcast to `batch_sizes`. Missing dimensions count as ones in front.
class OPSMITH_API BatchLayout {
 public:
  BatchLayout(IntList sizes, IntList strides, IntList batch_sizes);

  /// The stride of a dimension of size 1 is 0, so that it broadcasts.
  const MatrixLayout& matrix() const { return matrix_; }

  /// Where a matrix starts. `index` counts through `batch_sizes` in row-major order.
  int64_t offset(int64_t index) const {
    int64_t offset = 0;
    for (size_t dim = sizes_.size(); dim-- > 1;) {
      offset += index % sizes_[dim] * strides_[dim];
      index /= sizes_[dim];
    }
    return sizes_.empty() ? 0 : offset + index * strides_[0];
  }

 private:
  MatrixLayout matrix_;
  Dims sizes_;
  Dims strides_;
};

/// A matrix as row-major BLAS describes it.
struct BlasLayout {
  bool transposed;
  int32_t leading;
};

/// Empty if BLAS cannot read the matrix in place, or if a size or stride needs over 32 bits.
OPSMITH_API std::optional<BlasLayout> blas_layout(const MatrixLayout& matrix);

/// The layouts in `out = addend + left @ right`. Their sizes always agree, and `out` is dense
/// along its rows or its columns.
class OPSMITH_API GemmGeometry {
 public:
  /// `addend` is broadcast along each dimension of size 1. Throws if the layouts do not fit.
  GemmGeometry(const MatrixLayout& out, const MatrixLayout& left, const MatrixLayout& right,
               const MatrixLayout& addend = {})
      : rows_(out.rows),
        columns_(out.columns),
        depth_(left.columns),
        out_{out.row_stride, out.column_stride},
        left_{left.row_stride, left.column_stride},
        right_{right.row_stride, right.column_stride},
        addend_{addend.rows == 1 ? 0 : addend.row_stride,
                addend.columns == 1 ? 0 : addend.column_stride} {
    if (left.rows != rows_ || right.columns != columns_ || right.rows != depth_) {
      throw_misfit("the factors do not give the result's sizes");
    }
    if ((addend.rows != 1 && addend.rows != rows_) ||
        (addend.columns != 1 && addend.columns != columns_)) {
      throw_misfit("the addend does not broadcast to the result's sizes");
    }
    if (!out.has_dense_rows() && !out.has_dense_columns()) {
      throw_misfit("the result has neither dense rows nor dense columns");
    }
  }

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  /// The inner size, which the product sums over.
  int64_t depth() const { return depth_; }

  MatrixLayout out() const { return {rows_, columns_, out_.row, out_.column}; }
  MatrixLayout left() const { return {rows_, depth_, left_.row, left_.column}; }
  MatrixLayout right() const { return {depth_, columns_, right_.row, right_.column}; }
  MatrixLayout addend() const { return {rows_, columns_, addend_.row, addend_.column}; }

  /// The same product, with every matrix transposed and the factors swapped.
  GemmGeometry transposed() const {
    return {out().transposed(), right().transposed(), left().transposed(), addend().transposed()};
  }

 private:
  struct Strides {
    int64_t row;
    int64_t column;
  };

  [[noreturn]] static void throw_misfit(const char* reason);

  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  Strides out_;
  Strides left_;
  Strides right_;
  Strides addend_;
};

}  // namespace opsmith::inline kernel_detail
