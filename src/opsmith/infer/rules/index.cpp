// Shape rules of the ops that pick or put elements by position. Kernels check the values of
// indices.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>

#include <algorithm>

namespace opsmith::infer {
namespace {

constexpr DTypeSet kIndexDTypes{DType::Int32, DType::Int64};

/// No index fits a dimension of size 0, which is known without reading any.
void check_indexable(const char* name, const Tensor& index, const Tensor& source, int64_t dim) {
  check_dtype(name, index, kIndexDTypes);
  if (source.size(dim) == 0 && index.numel() != 0) {
    throw IndexError(name, " must be empty, as dim ", dim, " of sizes ", source.sizes(),
                     " is, but has sizes ", index.sizes());
  }
}

/// `index` is laid over `tensor`, and may be longer only along `free_dim`.
void check_index_within(const char* name, const Tensor& tensor, const Tensor& index,
                        std::optional<int64_t> free_dim) {
  const int64_t rank = std::max<int64_t>(tensor.dim(), 1);
  if (std::max<int64_t>(index.dim(), 1) != rank) {
    throw ValueError("index must have as many dimensions as ", name, " ", tensor.sizes(),
                     ", but has sizes ", index.sizes());
  }
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (dim == free_dim || index.size(dim) <= tensor.size(dim)) continue;
    throw ValueError("index must be no larger than ", name, " ", tensor.sizes(),
                     free_dim ? detail::concat(" outside dim ", *free_dim) : "", ", but has sizes ",
                     index.sizes());
  }
}

}  // namespace

TensorSpec embedding(const Tensor& weight, const Tensor& indices) {
  check_rank("weight", weight, 2);
  check_indexable("indices", indices, weight, 0);
  TensorSpec result{indices.sizes(), weight.dtype()};
  result.sizes.push_back(weight.size(1));
  return result;
}

TensorSpec index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  dim = wrap_dim(dim, self.dim());
  check_rank("index", index, 0, 1);
  check_indexable("index", index, self, dim);
  TensorSpec result{self.sizes(), self.dtype()};
  if (self.dim() > 0) {
    result.sizes[dim] = index.numel();
  } else if (index.numel() != 1) {
    throw ValueError("index must have one element for a 0-d self, but has ", index.numel());
  }
  return result;
}

TensorSpec gather(const Tensor& self, int64_t dim, const Tensor& index) {
  dim = wrap_dim(dim, self.dim());
  // PyTorch takes an empty index of any dtype and shape.
  if (index.numel() != 0) {
    check_index_within("self", self, index, dim);
    check_indexable("index", index, self, dim);
  }
  return {index.sizes(), self.dtype()};
}

TensorSpec scatter(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src) {
  gather(self, dim, index);
  check_same_dtype("src", src, "self", self);
  if (index.numel() != 0) check_index_within("src", src, index, std::nullopt);
  return spec_like(self);
}

TensorSpec scatter_value(const Tensor& self, int64_t dim, const Tensor& index, Scalar value) {
  gather(self, dim, index);
  check_fits("value", value, self.dtype());
  return spec_like(self);
}

TensorSpec scatter_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src,
                          std::string_view reduce) {
  if (reduce == "mean") check_dtype("self", self, kNumericDTypes);
  return scatter(self, dim, index, src);
}

TensorSpec triangle(const Tensor& self) {
  check_min_rank("self", self, 2);
  return {self.sizes(), self.dtype()};
}

}  // namespace opsmith::infer
