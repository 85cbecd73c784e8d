// Shape rules of the matrix products.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>

namespace opsmith::infer {
namespace {

/// Out of line, so that a small product pays only for the comparison.
[[noreturn, gnu::noinline]] void throw_inner_sizes_differ(const char* left_name, const Tensor& left,
                                                          const char* right_name,
                                                          const Tensor& right, int64_t right_dim) {
  throw ValueError("cannot multiply ", left_name, " ", left.sizes(), " by ", right_name, " ",
                   right.sizes(), ": the inner sizes ", left.size(-1), " and ",
                   right.size(right_dim), " differ");
}

inline TensorSpec product(const char* left_name, const Tensor& left, const char* right_name,
                          const Tensor& right) {
  check_rank(left_name, left, 2);
  check_rank(right_name, right, 2);
  check_same_dtype(right_name, right, left_name, left);
  if (left.sizes()[1] != right.sizes()[0]) {
    throw_inner_sizes_differ(left_name, left, right_name, right, 0);
  }
  return {{left.sizes()[0], right.sizes()[1]}, left.dtype()};
}

TensorSpec vector_product(const char* matrix_name, const Tensor& matrix, const Tensor& vec) {
  check_rank(matrix_name, matrix, 2);
  check_rank("vec", vec, 1);
  check_same_dtype("vec", vec, matrix_name, matrix);
  if (matrix.size(1) != vec.size(0)) throw_inner_sizes_differ(matrix_name, matrix, "vec", vec, 0);
  return {{matrix.size(0)}, matrix.dtype()};
}

TensorSpec batch_product(const char* left_name, const Tensor& left, const char* right_name,
                         const Tensor& right) {
  check_rank(left_name, left, 3);
  check_rank(right_name, right, 3);
  check_same_dtype(right_name, right, left_name, left);
  if (left.size(0) != right.size(0)) {
    throw ValueError("cannot multiply ", left_name, " ", left.sizes(), " by ", right_name, " ",
                     right.sizes(), ": the batch sizes ", left.size(0), " and ", right.size(0),
                     " differ");
  }
  if (left.size(2) != right.size(1)) {
    throw_inner_sizes_differ(left_name, left, right_name, right, 1);
  }
  return {{left.size(0), left.size(1), right.size(2)}, left.dtype()};
}

/// The sizes before those of the matrix or vector.
IntList batch_sizes_of(const Tensor& tensor) {
  return tensor.sizes().drop_last(tensor.dim() == 1 ? 1 : 2);
}

void check_scale(const char* name, Scalar scale, DType dtype) {
  if (is_floating(dtype)) return;
  if (scale.is_floating()) {
    throw TypeError(name, " must be an integer for ", dtype, " tensors, but is ", scale);
  }
  check_fits(name, scale, dtype);
}

/// `beta * self + alpha * product` is well formed, where `factor` is a factor of the product.
inline void check_addend(const Tensor& self, const TensorSpec& product, const char* factor_name,
                         const Tensor& factor, Scalar beta, Scalar alpha) {
  check_same_dtype("self", self, factor_name, factor);
  check_broadcasts_to("self", self, "the product", product.sizes);
  check_scale("beta", beta, product.dtype);
  check_scale("alpha", alpha, product.dtype);
}

}  // namespace

TensorSpec mm(const Tensor& self, const Tensor& mat2) {
  return product("self", self, "mat2", mat2);
}

TensorSpec addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2, Scalar beta,
                 Scalar alpha) {
  TensorSpec result = product("mat1", mat1, "mat2", mat2);
  check_addend(self, result, "mat1", mat1, beta, alpha);
  return result;
}

TensorSpec linear(const Tensor& input, const Tensor& weight, OptionalTensor bias) {
  check_min_rank("input", input, 1);
  check_rank("weight", weight, 1, 2);
  check_same_dtype("weight", weight, "input", input);
  if (input.sizes().back() != weight.sizes().back()) {
    throw_inner_sizes_differ("input", input, "the transpose of weight", weight, -1);
  }

  TensorSpec result{input.sizes().drop_last(1), input.dtype()};
  result.sizes.append(weight.sizes().drop_last(1));
  if (bias) {
    check_same_dtype("bias", *bias, "input", input);
    check_broadcasts_to("bias", *bias, "the result", result.sizes);
  }
  return result;
}

TensorSpec matmul(const Tensor& self, const Tensor& other) {
  if (self.dim() == 2 && other.dim() == 2) return product("self", self, "other", other);
  check_min_rank("self", self, 1);
  check_min_rank("other", other, 1);
  check_same_dtype("other", other, "self", self);
  const int64_t inner_dim = other.dim() == 1 ? -1 : -2;
  if (self.size(-1) != other.size(inner_dim)) {
    throw_inner_sizes_differ("self", self, "other", other, inner_dim);
  }

  TensorSpec result{broadcast_sizes("the batch of self", batch_sizes_of(self), "that of other",
                                    batch_sizes_of(other)),
                    self.dtype()};
  if (self.dim() > 1) result.sizes.push_back(self.size(-2));
  if (other.dim() > 1) result.sizes.push_back(other.size(-1));
  return result;
}

TensorSpec dot(const Tensor& self, const Tensor& tensor) {
  check_rank("self", self, 1);
  check_same_sizes("tensor", tensor, "self", self);
  check_same_dtype("tensor", tensor, "self", self);
  return {{}, self.dtype()};
}

TensorSpec mv(const Tensor& self, const Tensor& vec) { return vector_product("self", self, vec); }

TensorSpec addmv(const Tensor& self, const Tensor& mat, const Tensor& vec, Scalar beta,
                 Scalar alpha) {
  TensorSpec result = vector_product("mat", mat, vec);
  check_addend(self, result, "mat", mat, beta, alpha);
  return result;
}

TensorSpec bmm(const Tensor& self, const Tensor& mat2) {
  return batch_product("self", self, "mat2", mat2);
}

TensorSpec baddbmm(const Tensor& self, const Tensor& batch1, const Tensor& batch2, Scalar beta,
                   Scalar alpha) {
  TensorSpec result = batch_product("batch1", batch1, "batch2", batch2);
  check_addend(self, result, "batch1", batch1, beta, alpha);
  return result;
}

TensorSpec addbmm(const Tensor& self, const Tensor& batch1, const Tensor& batch2, Scalar beta,
                  Scalar alpha) {
  TensorSpec result = batch_product("batch1", batch1, "batch2", batch2);
  result.sizes.erase(0);
  check_addend(self, result, "batch1", batch1, beta, alpha);
  return result;
}

}  // namespace opsmith::infer
