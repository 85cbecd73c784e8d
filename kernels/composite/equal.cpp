// The op whose result is a bool of the host.
#include <opsmith/kernels.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {

bool equal(const Tensor& self, const Tensor& other) {
  if (self.sizes() != other.sizes()) return false;
  return opsmith::all(opsmith::eq(self.rename({}), other.rename({}))).item<bool>();
}

}  // namespace opsmith::any_backend
