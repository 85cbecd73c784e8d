// The methods of Tensor that concern gradients.
#include <opsmith/autograd/engine.h>
#include <opsmith/autograd/history.h>
#include <opsmith/autograd/leaf.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/dispatch/outputs.h>

namespace opsmith {
namespace {

void check_defined(const char* method, const Tensor& tensor) {
  if (!tensor.defined()) throw ValueError(method, ": the tensor is undefined");
}

}  // namespace

const Tensor& Tensor::requires_grad_(bool requires_grad) const {
  check_defined("requires_grad_", *this);
  if (requires_grad == this->requires_grad()) return *this;
  if (!is_leaf()) {
    throw Error("requires_grad_: only a leaf can stop requiring grad; use detach on a result");
  }
  if (!is_floating(dtype())) {
    throw TypeError("requires_grad_: the tensor must be floating, but is ", dtype());
  }
  if (has(detail::kLeaf)) {
    impl_->flags ^= detail::kRequiresGrad;
    detail::leaf_of(*this)->set_frozen(!requires_grad);
  } else {
    detail::set_history(*this, {std::make_shared<detail::Leaf>(*this)});
  }
  return *this;
}

Tensor Tensor::grad() const {
  const detail::Leaf* leaf = detail::leaf_of(*this);
  return leaf != nullptr ? leaf->grad() : Tensor();
}

void Tensor::set_grad(const Tensor& grad) const {
  detail::Leaf* leaf = detail::leaf_of(*this);
  if (grad.defined()) {
    if (leaf == nullptr) throw Error("grad: only a leaf that requires grad has one");
    if (grad.sizes() != sizes() || grad.dtype() != dtype() || grad.device() != device()) {
      throw ValueError("grad must be like its tensor, ", describe(*this), ", but is ",
                       describe(grad));
    }
    detail::check_writable(grad.detach(), "grad");
  }
  if (leaf != nullptr) leaf->set_grad(grad.defined() ? grad.detach() : Tensor());
}

void Tensor::backward(const Tensor& gradient, bool retain_graph) const {
  check_defined("backward", *this);
  if (!requires_grad()) {
    throw Error(
        "backward: the tensor does not require grad. It must come from a tensor that does, outside "
        "no_grad. A gradient of a gradient is not supported");
  }
  detail::backward_to_leaves(*this, gradient, retain_graph);
}

Tensor Tensor::detach() const {
  check_defined("detach", *this);
  return detail::make_alias(*this);
}

}  // namespace opsmith
