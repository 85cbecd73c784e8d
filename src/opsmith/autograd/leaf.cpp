#include <opsmith/autograd/arithmetic.h>
#include <opsmith/autograd/leaf.h>
#include <opsmith/core/make_tensor.h>

namespace opsmith::detail {

Leaf::Leaf(const Tensor& tensor)
    : strides_(dense_strides_like(tensor.sizes(), {Dims(tensor.strides())})) {
  outputs.emplace_back(tensor);
}

Gradients Leaf::apply(Gradients of_outputs, const std::vector<bool>& /*wanted*/) const {
  if (is_frozen_) return {};
  Tensor& gradient = of_outputs[0];
  const std::lock_guard lock(adding_);
  const Tensor total = grad();
  if (!total.defined()) {
    set_grad(gradient.defined() ? adopt(gradient) : adopt(outputs[0].zeros()));
  } else if (gradient.defined()) {
    arithmetic::add_to(total, gradient);
  }
  return {};
}

Tensor Leaf::grad() const {
  const std::lock_guard lock(handle_mutex_);
  return grad_;
}

void Leaf::set_grad(Tensor grad) const {
  const std::lock_guard lock(handle_mutex_);
  std::swap(grad_, grad);  // the old one dies outside the lock, since its owner may be Python
}

Tensor Leaf::adopt(const Tensor& gradient) const {
  const Outline& outline = outputs[0];
  bool suits = is_sole_owner(gradient);
  for (int64_t dim = 0; dim < gradient.dim(); ++dim) {
    suits = suits && (outline.sizes[dim] == 1 || gradient.stride(dim) == strides_[dim]);
  }
  if (suits) return make_alias(gradient);
  return allocate(outline.sizes, outline.dtype, outline.device, strides_).copy_(gradient);
}

}  // namespace opsmith::detail
