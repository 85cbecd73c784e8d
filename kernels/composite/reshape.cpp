// Ops that give the same elements, in row-major order, under other sizes.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/composite/strides.h>

namespace opsmith::any_backend {
namespace {

/// `wanted`, with a -1 replaced by the size that makes room for the elements of `self`.
Dims resolve_sizes(const char* name, IntList wanted, const Tensor& self) {
  Dims sizes = wanted;
  int64_t* unknown = nullptr;
  for (int64_t& size : sizes) {
    if (size >= 0) continue;
    if (size != -1 || unknown != nullptr) {
      throw ValueError(name, " may hold one -1 and no other negative size, but is ", wanted);
    }
    unknown = &size;
    size = 1;
  }

  const int64_t known = checked_numel(sizes);
  if (unknown != nullptr && known != 0 && self.numel() % known == 0) {
    *unknown = self.numel() / known;
  } else if (known != self.numel()) {
    throw ValueError(name, " must hold the ", self.numel(), " elements of self ", self.sizes(),
                     ", but is ", wanted);
  } else if (unknown != nullptr) {
    throw ValueError("the -1 in ", name, " ", wanted, " could be any size, since another is 0");
  }
  return sizes;
}

/// Whether dimension `outer` of `self` carries on from `count` elements that are `step` apart.
bool continues_run(const Tensor& self, size_t outer, int64_t count, int64_t step) {
  int64_t reach = 0;
  return self.sizes()[outer] == 1 ||
         (!__builtin_mul_overflow(count, step, &reach) && self.strides()[outer] == reach);
}

/// The strides under which `self` has these sizes, if there are any. Its dimensions fall into runs
/// of evenly spaced elements, and no new dimension may straddle two runs.
std::optional<Dims> view_strides(const Tensor& self, const Dims& sizes) {
  if (self.numel() == 0 && sizes == self.sizes()) return Dims(self.strides());
  if (self.numel() == 0 || self.dim() == 0) return dense_strides(sizes);

  Dims strides = Dims::filled(sizes.size(), 0);
  size_t old_left = self.sizes().size();
  size_t new_left = sizes.size();
  while (old_left > 0) {
    --old_left;
    const int64_t step = self.strides()[old_left];
    int64_t run = self.sizes()[old_left];
    while (old_left > 0 && continues_run(self, old_left - 1, run, step)) {
      run *= self.sizes()[--old_left];
    }

    int64_t covered = 1;
    while (new_left > 0 && (covered < run || sizes[new_left - 1] == 1)) {
      --new_left;
      strides[new_left] = distance(covered, step);
      covered *= sizes[new_left];
    }
    if (covered != run) return std::nullopt;
  }
  return strides;
}

}  // namespace

Tensor view(const Tensor& self, IntList size) {
  const Dims sizes = resolve_sizes("size", size, self);
  const std::optional<Dims> strides = view_strides(self, sizes);
  if (!strides) {
    throw ValueError("self, with sizes ", self.sizes(), " and strides ", self.strides(),
                     ", has no view of size ", size, "; use reshape, which copies");
  }
  return make_view(self, sizes, *strides);
}

Tensor reshape(const Tensor& self, IntList shape) {
  const Dims sizes = resolve_sizes("shape", shape, self);
  if (const auto strides = view_strides(self, sizes)) return make_view(self, sizes, *strides);
  Tensor result = allocate(sizes, self.dtype(), self.device());
  make_view(result, self.sizes(), dense_strides(self.sizes())).copy_(self);
  return result;
}

Tensor flatten(const Tensor& self, int64_t start_dim, int64_t end_dim) {
  const int64_t first = wrap_dim(start_dim, self.dim(), "start_dim");
  const int64_t last = wrap_dim(end_dim, self.dim(), "end_dim");
  if (first > last) {
    throw ValueError("start_dim must not come after end_dim, but they are ", start_dim, " and ",
                     end_dim);
  }
  if (self.dim() == 0) return any_backend::reshape(self, {1});
  Dims sizes = self.sizes().first(first);
  sizes.push_back(checked_numel(self.sizes().first(last + 1).drop_first(first)));
  sizes.append(self.sizes().drop_first(last + 1));
  return any_backend::reshape(self, sizes);
}

}  // namespace opsmith::any_backend
