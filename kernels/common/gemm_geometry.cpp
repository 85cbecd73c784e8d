#include <opsmith/core/error.h>
#include <opsmith/kernels/common/gemm_geometry.h>

#include <algorithm>

namespace opsmith::inline kernel_detail {
namespace {

std::optional<int32_t> row_major_leading(const MatrixLayout& matrix) {
  const int64_t least = std::max<int64_t>(matrix.columns, 1);
  const int64_t leading = matrix.rows <= 1 ? least : matrix.row_stride;
  if (!matrix.has_dense_rows() || leading < least) return std::nullopt;
  if (std::max(leading, matrix.rows) > INT32_MAX) return std::nullopt;
  return static_cast<int32_t>(leading);
}

}  // namespace

std::optional<MatrixLayout> fold_to_matrix(IntList sizes, IntList strides) {
  if (sizes.empty()) return MatrixLayout{};
  MatrixLayout matrix{.columns = sizes.back(), .column_stride = strides.back()};
  for (size_t dim = sizes.size() - 1; dim-- > 0;) {
    if (sizes[dim] == 1) continue;
    if (matrix.rows == 1) matrix.row_stride = strides[dim];
    if (strides[dim] != matrix.rows * matrix.row_stride) return std::nullopt;
    matrix.rows *= sizes[dim];
  }
  return matrix;
}

Dims broadcast_strides(IntList sizes, IntList strides, size_t rank) {
  Dims result = Dims::filled(rank - sizes.size(), 0);
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    result.push_back(sizes[dim] == 1 ? 0 : strides[dim]);
  }
  return result;
}

BatchLayout::BatchLayout(IntList sizes, IntList strides, IntList batch_sizes)
    : sizes_(batch_sizes) {
  const size_t batch_rank = batch_sizes.size();
  const Dims all_strides = broadcast_strides(sizes, strides, batch_rank + 2);
  strides_ = IntList(all_strides).first(batch_rank);
  matrix_ = {.rows = sizes.size() < 2 ? 1 : sizes[sizes.size() - 2],
             .columns = sizes.empty() ? 1 : sizes.back(),
             .row_stride = all_strides[batch_rank],
             .column_stride = all_strides[batch_rank + 1]};
}

std::optional<BlasLayout> blas_layout(const MatrixLayout& matrix) {
  if (const auto leading = row_major_leading(matrix)) return BlasLayout{false, *leading};
  if (const auto leading = row_major_leading(matrix.transposed()))
    return BlasLayout{true, *leading};
  return std::nullopt;
}

void GemmGeometry::throw_misfit(const char* reason) {
  throw ValueError("cannot lay out a matrix product: ", reason);
}

}  // namespace opsmith::inline kernel_detail
