// The cross product, from formulas.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/ops.h>

#include <algorithm>

namespace opsmith::any_backend {
namespace {

int64_t first_dim_of_three(const Tensor& self) {
  const IntList sizes = self.sizes();
  const auto* found = std::ranges::find(sizes, 3);
  if (found == sizes.end()) {
    throw ValueError("self must have a dimension of size 3, but has sizes ", sizes);
  }
  return found - sizes.begin();
}

std::vector<Tensor> coordinates(const char* name, const Tensor& vectors, int64_t dim) {
  if (vectors.size(dim) != 3) {
    throw ValueError(name, " must have size 3 in dimension ", dim, ", but has sizes ",
                     vectors.sizes());
  }
  return opsmith::unbind(vectors.rename({}), dim);
}

}  // namespace

Tensor cross(const Tensor& self, const Tensor& other, std::optional<int64_t> dim) {
  infer::check_rank("other", other, self.dim());
  infer::check_same_dtype("other", other, "self", self);
  const int64_t axis = dim ? wrap_dim(*dim, self.dim()) : first_dim_of_three(self);
  const std::vector<Tensor> a = coordinates("self", self, axis);
  const std::vector<Tensor> b = coordinates("other", other, axis);
  infer::broadcast_sizes("self", self.sizes(), "other", other.sizes());

  const auto minor = [&](size_t i, size_t j) {
    return opsmith::_determinant(a[i], a[j], b[i], b[j]);
  };
  return opsmith::contiguous(opsmith::stack({minor(1, 2), minor(2, 0), minor(0, 1)}, axis));
}

}  // namespace opsmith::any_backend
