// Views that move, narrow, drop or add a dimension.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/composite/strides.h>

#include <algorithm>

namespace opsmith::any_backend {
namespace {

/// A bound of a slice, as in Python: it may count from the end, and stops at either end.
int64_t clamp_bound(int64_t bound, int64_t size) {
  return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
}

Tensor squeeze_marked(const Tensor& self, uint32_t marked) {
  Dims sizes;
  Dims strides;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if ((marked >> dim & 1U) != 0 && self.size(dim) == 1) continue;
    sizes.push_back(self.size(dim));
    strides.push_back(self.stride(dim));
  }
  return make_view(self, sizes, strides);
}

}  // namespace

Tensor transpose(const Tensor& self, int64_t dim0, int64_t dim1) {
  dim0 = wrap_dim(dim0, self.dim(), "dim0");
  dim1 = wrap_dim(dim1, self.dim(), "dim1");
  Dims sizes = self.sizes();
  Dims strides = self.strides();
  std::vector<Dimname> names(self.names().begin(), self.names().end());
  if (dim0 != dim1) {
    std::swap(sizes[dim0], sizes[dim1]);
    std::swap(strides[dim0], strides[dim1]);
    if (self.has_names()) std::swap(names[dim0], names[dim1]);
  }
  return make_view(self, sizes, strides, 0, names);
}

Tensor slice(const Tensor& self, int64_t dim, std::optional<int64_t> start,
             std::optional<int64_t> end, int64_t step) {
  if (self.dim() == 0) throw IndexError("self must be at least 1-d, but is 0-d");
  dim = wrap_dim(dim, self.dim());
  if (step <= 0) throw ValueError("step must be positive, but is ", step);

  Dims sizes = self.sizes();
  Dims strides = self.strides();
  const int64_t first = clamp_bound(start.value_or(0), sizes[dim]);
  const int64_t stop = clamp_bound(end.value_or(sizes[dim]), sizes[dim]);
  const int64_t offset = distance(first, strides[dim]);
  sizes[dim] = first < stop ? (stop - first - 1) / step + 1 : 0;
  strides[dim] = distance(step, strides[dim]);
  return make_view(self, sizes, strides, offset);
}

Tensor reverse(const Tensor& self, int64_t dim) {
  if (self.dim() == 0) throw IndexError("self must be at least 1-d, but is 0-d");
  dim = wrap_dim(dim, self.dim());
  Dims strides = self.strides();
  const int64_t last = distance(self.size(dim) - 1, strides[dim]);
  strides[dim] = distance(-1, strides[dim]);
  return make_view(self, self.sizes(), strides, last, self.names());
}

Tensor detach(const Tensor& self) { return self.detach(); }

Tensor select(const Tensor& self, int64_t dim, int64_t index) {
  if (self.dim() == 0) throw IndexError("self must be at least 1-d, but is 0-d");
  dim = wrap_dim(dim, self.dim());
  Dims sizes = self.sizes();
  Dims strides = self.strides();
  if (index < -sizes[dim] || index >= sizes[dim]) {
    throw IndexError("index ", index, " is out of range for dim ", dim, " of self ", self.sizes());
  }

  const int64_t offset = distance(index < 0 ? index + sizes[dim] : index, strides[dim]);
  sizes.erase(dim);
  strides.erase(dim);
  return make_view(self, sizes, strides, offset);
}

Tensor unsqueeze(const Tensor& self, int64_t dim) {
  const int64_t rank = self.dim();
  if (dim < -rank - 1 || dim > rank) {
    throw IndexError("dim must be in [", -rank - 1, ", ", rank, "] for a ", rank,
                     "-d tensor, but is ", dim);
  }
  if (dim < 0) dim += rank + 1;

  Dims sizes = self.sizes();
  Dims strides = self.strides();
  strides.insert(dim, dim == rank ? 1 : distance(sizes[dim], strides[dim]));
  sizes.insert(dim, 1);
  return make_view(self, sizes, strides);
}

Tensor squeeze(const Tensor& self) { return squeeze_marked(self, ~0U); }

Tensor squeeze(const Tensor& self, IntList dim) {
  return squeeze_marked(self, infer::dim_mask("dim", dim, self.dim()));
}

Tensor permute(const Tensor& self, IntList dims) {
  if (std::ssize(dims) != self.dim()) {
    throw ValueError("dims must name each dimension of self ", self.sizes(), ", but is ", dims);
  }
  infer::dim_mask("dims", dims, self.dim());
  Dims sizes;
  Dims strides;
  std::vector<Dimname> names;
  for (const int64_t dim : dims) {
    sizes.push_back(self.size(dim));
    strides.push_back(self.stride(dim));
    if (self.has_names()) names.push_back(self.names()[wrap_dim(dim, self.dim())]);
  }
  return make_view(self, sizes, strides, 0, names);
}

Tensor expand(const Tensor& self, IntList size) {
  const int64_t added = std::ssize(size) - self.dim();
  Dims sizes = size;
  Dims strides = Dims::filled(size.size(), 0);
  bool fits = added >= 0;
  for (int64_t dim = 0; fits && dim < self.dim(); ++dim) {
    int64_t& wanted = sizes[added + dim];
    if (wanted == -1) wanted = self.size(dim);
    if (wanted == self.size(dim)) strides[added + dim] = self.stride(dim);
    fits = wanted == self.size(dim) || self.size(dim) == 1;
  }
  if (!fits || std::ranges::any_of(sizes, [](int64_t each) { return each < 0; })) {
    throw ValueError("cannot expand self ", self.sizes(), " to size ", size,
                     ": only sizes of 1 can change, and new dimensions go in front");
  }
  return make_view(self, sizes, strides);
}

}  // namespace opsmith::any_backend
