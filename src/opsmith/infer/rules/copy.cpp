// Shape rules of the ops that write one tensor into another.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>

namespace opsmith::infer {

void copy(const Tensor& self, const Tensor& src) {
  check_broadcasts_to("src", src, "self", self.sizes());
  if (src.device().is_meta() && !self.device().is_meta()) {
    throw ValueError("src is on meta, so it has no data to copy to ", self.device());
  }
}

}  // namespace opsmith::infer
