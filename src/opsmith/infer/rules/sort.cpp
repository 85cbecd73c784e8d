// Shape rules of the ops that rank the elements along a dimension.
#include <opsmith/kernels.h>

namespace opsmith::infer {
namespace {

TensorSpecs<2> with_indices(const TensorSpec& values) {
  TensorSpec indices = values;
  indices.dtype = DType::Int64;
  return {values, indices};
}

/// One element of each line along `dim`, or of the whole tensor.
TensorSpec extreme(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  if (dim) dim = wrap_dim(*dim, self.dim());
  TensorSpec spec{{}, self.dtype()};
  for (int64_t i = 0; i < self.dim(); ++i) {
    const bool reduced = !dim || i == *dim;
    if (reduced && self.size(i) == 0) {
      throw ValueError("this reduction needs at least one element, but dimension ", i, " of ",
                       self.sizes(), " is empty");
    }
    if (reduced && !keepdim) continue;
    spec.sizes.push_back(reduced ? 1 : self.size(i));
    if (self.has_names()) spec.names.push_back(self.names()[i]);
  }
  return spec;
}

}  // namespace

TensorSpec extreme_index(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  TensorSpec spec = extreme(self, dim, keepdim);
  spec.dtype = DType::Int64;
  return spec;
}

TensorSpecs<2> extreme_with_index(const Tensor& self, int64_t dim, bool keepdim) {
  return with_indices(extreme(self, dim, keepdim));
}

TensorSpecs<2> sort(const Tensor& self, int64_t dim) {
  wrap_dim(dim, self.dim());
  return with_indices(spec_like(self));
}

TensorSpecs<2> topk(const Tensor& self, int64_t k, int64_t dim) {
  dim = wrap_dim(dim, self.dim());
  if (k < 0 || k > self.size(dim)) {
    throw ValueError("k must be from 0 to ", self.size(dim), ", the size of dimension ", dim,
                     " of ", self.sizes(), ", but is ", k);
  }
  Dims sizes = self.sizes();
  if (!sizes.empty()) sizes[dim] = k;
  return with_indices({sizes, self.dtype()});
}

}  // namespace opsmith::infer
