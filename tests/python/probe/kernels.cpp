#include <opsmith/ops.h>
#include <probe/kernels.h>

using opsmith::Tensor;

std::tuple<Tensor, Tensor> probe::any_backend::sum_and_difference(const Tensor& a,
                                                                  const Tensor& b) {
  return {a + b, a - b};
}

Tensor probe::any_backend::throw_a_number(const Tensor& /*self*/) { throw 7; }
