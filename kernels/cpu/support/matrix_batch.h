// A tensor as a batch of matrices, each of which `convert` can read.
#pragma once

#include <opsmith/core/tensor.h>
#include <opsmith/kernels/common/gemm_geometry.h>
#include <opsmith/kernels/cpu/copy/convert.h>

namespace opsmith::cpu {

/// The matrices in the last two dimensions, with the others broadcast to `batch_sizes`.
class MatrixBatch {
 public:
  MatrixBatch(const Tensor& tensor, IntList batch_sizes)
      : layout_(tensor.sizes(), usable_strides(tensor), batch_sizes),
        first_{tensor.data(), tensor.dtype(), layout_.matrix().column_stride,
               layout_.matrix().row_stride} {}

  int64_t rows() const { return layout_.matrix().rows; }
  int64_t columns() const { return layout_.matrix().columns; }
  Source operator[](int64_t index) const { return first_.advanced(layout_.offset(index)); }

 private:
  /// Those of an empty tensor may lead anywhere.
  static Dims usable_strides(const Tensor& tensor) {
    return tensor.numel() > 0 ? Dims(tensor.strides()) : Dims::filled(tensor.dim(), 0);
  }

  BatchLayout layout_;
  Source first_;
};

}  // namespace opsmith::cpu
