// Shape rules of the ops that write one tensor into another.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>

namespace opsmith::infer {

void copy(const Tensor& self, const Tensor& src) {
  check_broadcasts_to("src", src, "self", self.sizes());
}

}  // namespace opsmith::infer
