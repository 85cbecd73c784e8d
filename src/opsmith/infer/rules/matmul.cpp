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

void check_scale(const char* name, Scalar scale, DType dtype) {
  if (is_floating(dtype)) return;
  if (scale.is_floating()) {
    throw TypeError(name, " must be an integer for ", dtype, " tensors, but is ", scale);
  }
  check_fits(name, scale, dtype);
}

}  // namespace

TensorSpec mm(const Tensor& self, const Tensor& mat2) {
  return product("self", self, "mat2", mat2);
}

TensorSpec addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2, Scalar beta,
                 Scalar alpha) {
  TensorSpec result = product("mat1", mat1, "mat2", mat2);
  check_same_dtype("self", self, "mat1", mat1);
  check_broadcasts_to("self", self, "the product", result.sizes);
  check_scale("beta", beta, result.dtype);
  check_scale("alpha", alpha, result.dtype);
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

}  // namespace opsmith::infer
