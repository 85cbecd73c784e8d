#include <opsmith/core/error.h>
#include <opsmith/kernels/common/lookup.h>

namespace opsmith::inline kernel_detail {
namespace {

Dims strides_outside(const Tensor& self, int64_t dim, int64_t rank) {
  Dims strides = Dims::filled(rank, 0);
  for (int64_t other = 0; other < rank; ++other) {
    if (other != dim) strides[other] = self.stride(other);
  }
  return strides;
}

}  // namespace

Lookup Lookup::of_gather(const Tensor& self, int64_t dim, const Tensor& index) {
  dim = wrap_dim(dim, self.dim());
  return {self, strides_outside(self, dim, index.dim()), dim, "index", index, index.strides()};
}

Lookup Lookup::of_index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  dim = wrap_dim(dim, self.dim());
  Dims index_strides = Dims::filled(self.dim(), 0);
  if (self.dim() > 0) index_strides[dim] = index.stride(0);
  return {self, strides_outside(self, dim, self.dim()), dim, "index", index, index_strides};
}

Lookup Lookup::of_embedding(const Tensor& weight, const Tensor& indices) {
  Dims weight_strides = Dims::filled(indices.dim(), 0);
  weight_strides.push_back(weight.stride(1));
  Dims index_strides = indices.strides();
  index_strides.push_back(0);
  return {weight, weight_strides, 0, "indices", indices, index_strides};
}

void throw_bad_lookup(const char* index_name, int64_t value, int64_t dim, IntList sizes) {
  const int64_t last = sizes.empty() ? 0 : sizes[dim] - 1;
  // Only one_hot has its indices in `self`. Its caller knows them as classes, and gave no dim.
  if (std::string_view(index_name) == "self") {
    if (value < 0) throw IndexError("self must hold no negative class, but holds ", value);
    throw IndexError("self must hold classes below num_classes ", last + 1, ", but holds ", value);
  }
  throw IndexError(index_name, " must hold values from 0 to ", last, " for dim ", dim, " of sizes ",
                   sizes, ", but holds ", value);
}

}  // namespace opsmith::inline kernel_detail
