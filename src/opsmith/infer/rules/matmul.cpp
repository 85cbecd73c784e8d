// Shape rules of the matrix products.
#include <opsmith/kernels.h>

namespace opsmith::infer {
namespace {

/// A tensor with the name that the signature gives it.
struct Argument {
  const char* name;
  const Tensor& tensor;
};

std::string to_string(Argument argument) {
  return detail::concat(argument.name, " ", argument.tensor.sizes());
}

// The throws are out of line so that a small product pays only for the comparisons.

[[noreturn, gnu::noinline]] void throw_not_a_matrix(Argument argument) {
  throw ValueError(argument.name, " must have 2 dimensions, but has sizes ",
                   argument.tensor.sizes());
}

[[noreturn, gnu::noinline]] void throw_dtypes_differ(Argument first, Argument second) {
  throw TypeError(first.name, " and ", second.name, " must have the same dtype, but are ",
                  first.tensor.dtype(), " and ", second.tensor.dtype());
}

[[noreturn, gnu::noinline]] void throw_inner_sizes_differ(Argument left, Argument right) {
  throw ValueError("cannot multiply ", left, " by ", right, ": the inner sizes ",
                   left.tensor.size(1), " and ", right.tensor.size(0), " differ");
}

inline void check_same_dtype(Argument first, Argument second) {
  if (first.tensor.dtype() != second.tensor.dtype()) throw_dtypes_differ(first, second);
}

inline TensorSpec product(Argument left, Argument right) {
  if (left.tensor.dim() != 2) throw_not_a_matrix(left);
  if (right.tensor.dim() != 2) throw_not_a_matrix(right);
  check_same_dtype(left, right);
  const IntList left_sizes = left.tensor.sizes();
  const IntList right_sizes = right.tensor.sizes();
  if (left_sizes[1] != right_sizes[0]) throw_inner_sizes_differ(left, right);
  return {{left_sizes[0], right_sizes[1]}, left.tensor.dtype()};
}

bool broadcasts_to(IntList sizes, IntList target) {
  if (sizes.size() > target.size()) return false;
  const IntList trailing = target.last(sizes.size());
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] != 1 && sizes[dim] != trailing[dim]) return false;
  }
  return true;
}

void check_addend(Argument addend, Argument factor, IntList product_sizes) {
  check_same_dtype(addend, factor);
  if (!broadcasts_to(addend.tensor.sizes(), product_sizes)) {
    throw ValueError("cannot broadcast ", addend, " to the product's sizes ", product_sizes);
  }
}

void check_scale(const char* name, Scalar scale, DType dtype) {
  if (scale.is_floating() && !is_floating(dtype)) {
    throw TypeError(name, " must be an integer for ", dtype, " tensors, but is ", scale);
  }
}

}  // namespace

TensorSpec mm(const Tensor& self, const Tensor& mat2) {
  return product({"self", self}, {"mat2", mat2});
}

TensorSpec addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2, Scalar beta,
                 Scalar alpha) {
  TensorSpec result = product({"mat1", mat1}, {"mat2", mat2});
  check_addend({"self", self}, {"mat1", mat1}, result.sizes);
  check_scale("beta", beta, result.dtype);
  check_scale("alpha", alpha, result.dtype);
  return result;
}

TensorSpec linear(const Tensor& input, const Tensor& weight, OptionalTensor bias) {
  if (input.dim() == 0) throw ValueError("input must have at least 1 dimension, but has none");
  if (weight.dim() != 1 && weight.dim() != 2) {
    throw ValueError("weight must have 1 or 2 dimensions, but has sizes ", weight.sizes());
  }
  check_same_dtype({"input", input}, {"weight", weight});
  if (input.sizes().back() != weight.sizes().back()) {
    throw ValueError("cannot multiply input ", input.sizes(), " by the transpose of weight ",
                     weight.sizes(), ": the inner sizes ", input.sizes().back(), " and ",
                     weight.sizes().back(), " differ");
  }

  TensorSpec result{input.sizes().drop_last(1), input.dtype()};
  result.sizes.append(weight.sizes().drop_last(1));
  if (bias) check_addend({"bias", *bias}, {"input", input}, result.sizes);
  return result;
}

}  // namespace opsmith::infer
