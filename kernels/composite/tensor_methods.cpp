// The methods of Tensor that are ops. They are defined here so that the core includes no
// generated code.
#include <opsmith/ops.h>

namespace opsmith {

Tensor Tensor::to(DType dtype) const { return opsmith::to(*this, dtype); }

Tensor Tensor::to(Device device) const { return opsmith::to(*this, device); }

const Tensor& Tensor::copy_(const Tensor& source) const {
  opsmith::copy_(*this, source);
  return *this;
}

}  // namespace opsmith
