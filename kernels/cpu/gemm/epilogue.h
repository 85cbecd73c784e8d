// The way from a block of sums to the result, which is rounded only here.
#pragma once

#include <opsmith/core/scalar.h>
#include <opsmith/kernels/common/activation.h>
#include <opsmith/kernels/cpu/gemm/panels.h>

#include <utility>

namespace opsmith::cpu {

/// `out = activation(alpha * sums + beta * addend + residual)`. The three matrices have one dtype
/// and any strides, and `out` overlaps nothing. Only floats take an activation.
struct Epilogue {
  Target out;
  Source addend = {};    // its data are null if there is none
  Source residual = {};  // likewise
  Scalar alpha = 1;
  Scalar beta = 1;
  Activation activation = Activation::None;

  /// The same, starting at this element.
  Epilogue at(int64_t row, int64_t column) const {
    Epilogue part = *this;
    part.out = out.at(row, column);
    if (addend.data != nullptr) part.addend = addend.at(row, column);
    if (residual.data != nullptr) part.residual = residual.at(row, column);
    return part;
  }

  void transpose() {
    std::swap(out.stride, out.row_stride);
    std::swap(addend.stride, addend.row_stride);
    std::swap(residual.stride, residual.row_stride);
  }
};

/// Has null data unless a product of these words can do all that the epilogue does.
inline DirectResult direct_result(const Epilogue& epilogue, Word word, int64_t columns) {
  const auto& [out, addend, residual, alpha, beta, activation] = epilogue;
  const int64_t result_size = word == Word::BFloat16Pair ? 2 : word_size(word);
  const bool adds_plainly = addend.data == nullptr ||
                            (beta.to<double>() == 1 && (addend.stride == 0 || addend.stride == 1));
  const bool rectifies = activation == Activation::Relu;
  const bool ends_plainly = word == Word::Float32
                                ? (residual.data == nullptr || residual.stride == 1) &&
                                      (rectifies || activation == Activation::None)
                                : residual.data == nullptr && activation == Activation::None;
  if (element_size(out.dtype) != result_size || out.stride != 1 || columns % kColumnMultiple != 0 ||
      alpha.to<double>() != 1 || !adds_plainly || !ends_plainly) {
    return {};
  }
  return {.data = out.data,
          .row_stride = out.row_stride,
          .bias = addend.data,
          .bias_row_stride = addend.row_stride,
          .bias_has_dense_rows = addend.stride == 1,
          .residual = static_cast<const float*>(residual.data),
          .residual_row_stride = residual.row_stride,
          .rectifies = rectifies};
}

/// Writes `rows` by `columns` results on the calling thread. The sums have dense rows, and are of
/// the `wide_word` of the result's dtype.
void finish(const Epilogue& epilogue, const void* sums, int64_t sums_stride, int64_t rows,
            int64_t columns);

}  // namespace opsmith::cpu
