// Where a leaf's gradients end up.
#pragma once

#include <opsmith/autograd/node.h>
#include <opsmith/core/forks.h>

#include <atomic>

namespace opsmith::detail {

/// Any thread may use it.
class Leaf final : public Node {
 public:
  explicit Leaf(const Tensor& tensor);

  std::string name() const override { return "a leaf"; }
  Gradients apply(Gradients of_outputs, const std::vector<bool>& wanted) const override;

  Tensor grad() const;
  void set_grad(Tensor grad) const;

  /// A frozen leaf keeps its `grad`, and takes nothing from the graphs that still reach it.
  void set_frozen(bool is_frozen) { is_frozen_ = is_frozen; }

 private:
  /// `gradient` as a tensor of its own with the leaf's layout, so that optimisers run flat.
  Tensor adopt(const Tensor& gradient) const;

  Dims strides_;
  std::atomic<bool> is_frozen_ = false;
  /// Adding calls ops, whose observers may well ask for `grad`. So the handle has its own lock.
  mutable LongMutex adding_;
  mutable BriefMutex<> handle_mutex_;
  mutable Tensor grad_;
};

}  // namespace opsmith::detail
