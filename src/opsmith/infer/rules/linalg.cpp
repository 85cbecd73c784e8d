// Shape rules of the nuclear norm and of pairwise distances.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>

namespace opsmith::infer {

TensorSpec nuclear_norm(const Tensor& self, IntList dim, bool keepdim) {
  check_min_rank("self", self, 2);
  if (dim.size() != 2) throw ValueError("dim must name 2 dimensions, but is ", dim);
  const uint32_t reduced = dim_mask("dim", dim, self.dim());

  TensorSpec result{{}, self.dtype()};
  for (int64_t index = 0; index < self.dim(); ++index) {
    if ((reduced >> index & 1U) == 0) {
      result.sizes.push_back(self.size(index));
    } else if (keepdim) {
      result.sizes.push_back(1);
    }
  }
  return result;
}

TensorSpec cdist(const Tensor& x1, const Tensor& x2) {
  check_min_rank("x1", x1, 2);
  check_min_rank("x2", x2, 2);
  check_same_dtype("x2", x2, "x1", x1);
  if (x1.size(-1) != x2.size(-1)) {
    throw ValueError("x2 must have ", x1.size(-1), " columns like x1, but has sizes ", x2.sizes());
  }

  TensorSpec result{broadcast_sizes("the batch of x1", x1.sizes().drop_last(2), "that of x2",
                                    x2.sizes().drop_last(2)),
                    x1.dtype()};
  result.sizes.append({x1.size(-2), x2.size(-2)});
  return result;
}

TensorSpec pdist(const Tensor& self) {
  check_rank("self", self, 2);
  const int64_t points = self.size(0);
  return {{points == 0 ? 0 : checked_numel({points, points - 1}) / 2}, self.dtype()};
}

}  // namespace opsmith::infer
