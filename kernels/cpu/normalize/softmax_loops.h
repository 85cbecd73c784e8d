// The vector loops of softmax and log_softmax.
#pragma once

#include <opsmith/kernels/cpu/support/packed_operands.h>

namespace opsmith::cpu {

enum class SoftmaxForm : uint8_t { Plain, Log };

/// Normalises rows [begin, end) of operands with sizes [rows, length].
void softmax_rows(const PackedOperands& operands, int64_t length, int64_t begin, int64_t end,
                  SoftmaxForm form = SoftmaxForm::Plain);

/// Operands with sizes [matrices, length, columns], cut into strips of neighbouring columns.
struct ColumnStrips {
  static constexpr int64_t kMaxWidth = 128;

  int64_t length;
  int64_t columns;
  int64_t width;
  /// If set, strips only measure their columns, and softmax_measured_rows writes the result. There
  /// is one matrix then. This holds each column's maximum, and from `pitch()` on its normalizer.
  void* measures = nullptr;

  int64_t pitch() const { return (columns + kMaxWidth - 1) / kMaxWidth * kMaxWidth; }
  int64_t per_matrix() const { return (columns + width - 1) / width; }
};

/// Normalises the columns of strips [begin, end). A column's result does not depend on the width.
void softmax_columns(const PackedOperands& operands, const ColumnStrips& strips, int64_t begin,
                     int64_t end, SoftmaxForm form);

/// Writes rows [begin, end) from `strips.measures`, with the bits that softmax_columns would give.
void softmax_measured_rows(const PackedOperands& operands, const ColumnStrips& strips,
                           int64_t begin, int64_t end, SoftmaxForm form);

}  // namespace opsmith::cpu
