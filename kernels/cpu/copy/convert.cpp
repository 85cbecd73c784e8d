#include <opsmith/kernels/cpu/copy/cast.h>
#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/copy/move.h>
#include <opsmith/kernels/cpu/copy/tiling.h>

#include <algorithm>
#include <cstdlib>

namespace opsmith::cpu {
namespace {

/// Rows shorter than this are packed together before they are cast.
constexpr int64_t kShortRow = 16;

constexpr int64_t kBufferBytes = 8192;

template <class Void>
Strided<Void> transposed(const Strided<Void>& matrix) {
  return {matrix.data, matrix.dtype, matrix.row_stride, matrix.stride};
}

template <class Void>
bool rows_adjoin(const Strided<Void>& matrix, int64_t columns) {
  return matrix.row_stride == matrix.stride * columns;
}

/// Changes the layout and the dtype in separate passes, so that no code is needed for their
/// combinations. The buffer stands in for the source if that is awkward, and else for the target.
[[gnu::noinline]] void convert_through_buffer(const Target& to, const Source& from, int64_t columns,
                                              int64_t rows) {
  const bool source_suits =
      from.stride == 1 && (columns >= kShortRow || rows == 1 || rows_adjoin(from, columns));
  const DType dtype = source_suits ? to.dtype : from.dtype;
  const int64_t capacity = kBufferBytes / element_size(dtype);
  const bool crosses = rows > 1 && runs_across(from.stride, from.row_stride);
  const TileShape shape = fit_tile({columns, rows}, capacity, crosses ? square_rows(capacity) : 1);

  alignas(64) char buffer[kBufferBytes];
  for (int64_t row = 0; row < rows; row += shape.rows) {
    for (int64_t column = 0; column < columns; column += shape.columns) {
      const int64_t width = std::min(shape.columns, columns - column);
      const int64_t height = std::min(shape.rows, rows - row);
      convert({buffer, dtype, 1, width}, from.at(row, column), width, height);
      convert(to.at(row, column), {buffer, dtype, 1, width}, width, height);
    }
  }
}

void convert_rows(const Target& to, const Source& from, int64_t columns, int64_t rows) {
  if (rows > 1 && rows_adjoin(to, columns) && rows_adjoin(from, columns)) {
    columns *= rows;
    rows = 1;
  }
  if (to.dtype == from.dtype) {
    move_elements(to, from, columns, rows);
  } else if (to.stride == 1 && from.stride == 1 && (columns >= kShortRow || rows == 1)) {
    const Cast cast = find_cast(to.dtype, from.dtype);
    for (int64_t row = 0; row < rows; ++row) {
      cast(to.at(row, 0).data, from.at(row, 0).data, static_cast<size_t>(columns));
    }
  } else {
    convert_through_buffer(to, from, columns, rows);
  }
}

}  // namespace

void convert(const Target& to, const Source& from, int64_t columns, int64_t rows) {
  if (columns <= 0 || rows <= 0) return;
  if (rows == 1 && (columns == 1 || (to.stride == 1 && from.stride == 1))) {
    find_cast(to.dtype, from.dtype)(to.data, from.data, static_cast<size_t>(columns));
  } else if (rows > 1 && (columns == 1 || std::abs(to.row_stride) < std::abs(to.stride))) {
    convert_rows(transposed(to), transposed(from), rows, columns);
  } else {
    convert_rows(to, from, columns, rows);
  }
}

}  // namespace opsmith::cpu
