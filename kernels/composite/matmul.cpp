// Products that are made of several matrix products, or of one between reshaped tensors.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/composite/widened.h>
#include <opsmith/ops.h>

#include <algorithm>

namespace opsmith::any_backend {
namespace {

/// bilinear takes as many rows at once as keep its intermediate product to this many elements.
constexpr int64_t kBilinearElements = 1 << 22;

void check_chain(TensorList matrices) {
  if (matrices.empty()) throw ValueError("matrices must not be empty");
  for (size_t i = 0; i < matrices.size(); ++i) {
    const Tensor& matrix = matrices[i];
    const std::string name = "matrices[" + std::to_string(i) + "]";
    infer::check_rank(name.c_str(), matrix, 2);
    infer::check_same_dtype(name.c_str(), matrix, "matrices[0]", matrices[0]);
    if (i > 0 && matrices[i - 1].size(1) != matrix.size(0)) {
      throw ValueError("cannot multiply matrices[", i - 1, "] ", matrices[i - 1].sizes(), " by ",
                       name, " ", matrix.sizes(), ": the inner sizes ", matrices[i - 1].size(1),
                       " and ", matrix.size(0), " differ");
    }
  }
}

/// The cheapest way to multiply each run of matrices, found from the shortest runs up.
class ChainPlan {
 public:
  explicit ChainPlan(TensorList matrices)
      : matrices_(matrices), runs_(matrices.size() * matrices.size()) {
    for (size_t length = 2; length <= matrices.size(); ++length) {
      for (size_t first = 0; first + length <= matrices.size(); ++first) {
        plan(first, first + length - 1);
      }
    }
  }

  Tensor multiply(size_t first, size_t last) const {
    if (first == last) return widened(matrices_[first]);
    const size_t split = runs_[index(first, last)].split;
    return opsmith::mm(multiply(first, split), multiply(split + 1, last));
  }

 private:
  struct Run {
    double multiplications = 0;
    size_t split = 0;  // the last matrix of the left factor
  };

  size_t index(size_t first, size_t last) const { return first * matrices_.size() + last; }

  void plan(size_t first, size_t last) {
    const double elements = static_cast<double>(matrices_[first].size(0)) *
                            static_cast<double>(matrices_[last].size(1));
    Run& best = runs_[index(first, last)];
    for (size_t split = first; split < last; ++split) {
      const double multiplications = runs_[index(first, split)].multiplications +
                                     runs_[index(split + 1, last)].multiplications +
                                     elements * static_cast<double>(matrices_[split].size(1));
      if (split == first || multiplications < best.multiplications) best = {multiplications, split};
    }
  }

  TensorList matrices_;
  std::vector<Run> runs_;
};

void check_bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                    OptionalTensor bias) {
  infer::check_min_rank("input1", input1, 1);
  infer::check_rank("input2", input2, input1.dim());
  infer::check_rank("weight", weight, 3);
  infer::check_same_dtype("input2", input2, "input1", input1);
  infer::check_same_dtype("weight", weight, "input1", input1);

  Dims input2_sizes = input1.sizes();
  input2_sizes.back() = input2.size(-1);
  infer::check_sizes("input2", input2, input2_sizes);
  infer::check_sizes("weight", weight, {weight.size(0), input1.size(-1), input2.size(-1)});
  if (bias) {
    infer::check_same_dtype("bias", *bias, "input1", input1);
    infer::check_sizes("bias", *bias, {weight.size(0)});
  }
}

/// The dimensions of `tensor` that are not in `summed`.
Dims free_dims(const char* name, const Tensor& tensor, IntList summed) {
  if (tensor.dim() == 0 && !summed.empty()) {
    throw IndexError(name, " must be empty for a tensor with no dimensions, but is ", summed);
  }
  const uint32_t mask = infer::dim_mask(name, summed, tensor.dim());
  Dims dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if ((mask >> dim & 1U) == 0) dims.push_back(dim);
  }
  return dims;
}

Dims sizes_at(const Tensor& tensor, IntList dims) {
  Dims sizes;
  for (const int64_t dim : dims) {
    sizes.push_back(tensor.size(dim));
  }
  return sizes;
}

/// `tensor` with a row for each index of `free`, and a column for each index of `summed`, whose
/// sizes are first broadcast to `summed_sizes`.
Tensor as_matrix(const Tensor& tensor, IntList free, IntList summed, IntList summed_sizes) {
  Dims order = free;
  order.append(summed);
  Dims sizes = sizes_at(tensor, free);
  const int64_t rows = checked_numel(sizes);
  sizes.append(summed_sizes);
  return opsmith::reshape(opsmith::expand(opsmith::permute(tensor.rename({}), order), sizes),
                          {rows, checked_numel(summed_sizes)});
}

}  // namespace

Tensor chain_matmul(TensorList matrices) {
  check_chain(matrices);
  if (matrices.size() == 1) return opsmith::clone(matrices[0]);
  if (matrices.size() == 2) return opsmith::mm(matrices[0], matrices[1]);
  return ChainPlan(matrices).multiply(0, matrices.size() - 1).to(matrices[0].dtype());
}

Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                OptionalTensor bias) {
  check_bilinear(input1, input2, weight, bias);
  const int64_t outputs = weight.size(0);
  Dims sizes = input1.sizes();
  sizes.back() = outputs;
  Tensor result = allocate(sizes, input1.dtype(), input1.device());
  if (result.numel() == 0 || result.device().is_meta()) return result;

  const int64_t rows = result.numel() / outputs;
  const int64_t width1 = weight.size(1);
  const int64_t width2 = weight.size(2);
  const auto reshaped = [](const Tensor& tensor, IntList shape) {
    return opsmith::reshape(widened(tensor.rename({})), shape);
  };
  const Tensor columns1 = reshaped(input1, {rows, width1, 1});
  const Tensor rows2 = reshaped(input2, {rows, width2});
  const Tensor weight_rows = reshaped(weight, {outputs * width1, width2});
  const Tensor addend = bias ? reshaped(*bias, {outputs, 1}) : Tensor();
  const Tensor result_columns = opsmith::view(result, {rows, outputs, 1});

  const int64_t step = kBilinearElements / std::max<int64_t>(outputs * width1, 1) + 1;
  for (int64_t first = 0; first < rows; first += step) {
    const auto part = [&](const Tensor& whole) {
      return opsmith::slice(whole, 0, first, first + step);
    };
    const Tensor halfway = opsmith::view(opsmith::linear(part(rows2), weight_rows),
                                         {std::min(step, rows - first), outputs, width1});
    part(result_columns)
        .copy_(bias ? opsmith::baddbmm(addend, halfway, part(columns1))
                    : opsmith::bmm(halfway, part(columns1)));
  }
  return result;
}

Tensor tensordot(const Tensor& self, const Tensor& other, IntList dims_self, IntList dims_other) {
  infer::check_same_dtype("other", other, "self", self);
  if (dims_self.size() != dims_other.size()) {
    throw ValueError("dims_other must be as long as dims_self ", dims_self, ", but is ",
                     dims_other);
  }
  const Dims free_self = free_dims("dims_self", self, dims_self);
  const Dims free_other = free_dims("dims_other", other, dims_other);
  const Dims summed_sizes =
      infer::broadcast_sizes("the summed sizes of self", sizes_at(self, dims_self),
                             "those of other", sizes_at(other, dims_other));
  Dims sizes = sizes_at(self, free_self);
  sizes.append(sizes_at(other, free_other));

  const Tensor left = as_matrix(self, free_self, dims_self, summed_sizes);
  const Tensor right = as_matrix(other, free_other, dims_other, summed_sizes);
  return opsmith::view(opsmith::linear(left, right), sizes);
}

}  // namespace opsmith::any_backend
