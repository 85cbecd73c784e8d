// The CPU kernels of the ops that are one matrix product.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/gemm/gemm.h>

namespace opsmith::cpu {
namespace {

MatrixLayout layout_of(const Tensor& matrix) {
  const IntList sizes = matrix.sizes();
  const IntList strides = matrix.strides();
  return {sizes[0], sizes[1], strides[0], strides[1]};
}

/// A tensor of up to 2 dimensions, with the missing ones in front.
MatrixLayout padded_layout_of(const Tensor& tensor) {
  return *fold_to_matrix(tensor.sizes(), tensor.strides());
}

/// The strides that repeat `tensor` over a shape of `rank` dimensions.
Dims broadcast_strides(const Tensor& tensor, size_t rank) {
  Dims strides = Dims::filled(rank - tensor.dim(), 0);
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    strides.push_back(tensor.sizes()[dim] == 1 ? 0 : tensor.strides()[dim]);
  }
  return strides;
}

struct FoldedMatrix {
  const void* data = nullptr;
  MatrixLayout layout;
  Tensor copy = {};  // owns `data`, if the tensor could not be read in place
};

/// `tensor` broadcast to `sizes`, as a matrix whose columns are the last dimension.
FoldedMatrix fold(const Tensor& tensor, IntList sizes) {
  const Dims strides = broadcast_strides(tensor, sizes.size());
  if (const auto layout = fold_to_matrix(sizes, strides)) return {tensor.data(), *layout};

  const Tensor copy = allocate(sizes, tensor.dtype());
  copy.copy_(make_view(tensor, sizes, strides));
  const int64_t columns = sizes.back();
  return {copy.data(), {checked_numel(sizes.drop_last(1)), columns, columns, 1}, copy};
}

/// The bias of a 1-d weight. Every dimension of the result then counts towards the rows.
FoldedMatrix fold_to_column(const Tensor& bias, IntList result_sizes) {
  Dims sizes = result_sizes;
  Dims strides = broadcast_strides(bias, sizes.size());
  sizes.push_back(1);
  strides.push_back(0);
  return fold(make_view(bias, sizes, strides), sizes);
}

}  // namespace

void mm(const Tensor& out, const Tensor& self, const Tensor& mat2) {
  gemm({.geometry = {layout_of(out), layout_of(self), layout_of(mat2)},
        .dtype = out.dtype(),
        .out = out.mutable_data(),
        .left = self.data(),
        .right = mat2.data()});
}

void addmm(const Tensor& out, const Tensor& self, const Tensor& mat1, const Tensor& mat2,
           Scalar beta, Scalar alpha) {
  gemm({.geometry = {layout_of(out), layout_of(mat1), layout_of(mat2), padded_layout_of(self)},
        .dtype = out.dtype(),
        .out = out.mutable_data(),
        .left = mat1.data(),
        .right = mat2.data(),
        .addend = self.data(),
        .alpha = alpha,
        .beta = beta});
}

void linear(const Tensor& out, const Tensor& input, const Tensor& weight, OptionalTensor bias) {
  const MatrixLayout right = padded_layout_of(weight).transposed();
  const int64_t rows = out.numel() / right.columns;
  const MatrixLayout result{rows, right.columns, right.columns, 1};
  const FoldedMatrix left = fold(input, input.sizes());
  FoldedMatrix addend;
  if (bias) {
    addend = weight.dim() == 2 ? fold(*bias, out.sizes()) : fold_to_column(*bias, out.sizes());
  }

  gemm({.geometry = {result, left.layout, right, addend.layout},
        .dtype = out.dtype(),
        .out = out.mutable_data(),
        .left = left.data,
        .right = weight.data(),
        .addend = addend.data});
}

}  // namespace opsmith::cpu
