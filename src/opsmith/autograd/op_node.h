// A call of an op, with what its gradient needs of it.
#pragma once

#include <opsmith/autograd/node.h>
#include <opsmith/core/forks.h>
#include <opsmith/dispatch/call.h>

namespace opsmith::detail {

/// Whether a write to `written` may change one of `tensors`.
bool is_changed_with(TensorList tensors, TensorList written);

/// Null if the op states no gradient for that argument.
const GradientRule* find_rule(const Op& op, size_t argument);

/// Its inputs are the tensors of the arguments in order, and its outputs those of the results.
class OpNode final : public Node {
 public:
  /// Before the call. What the gradient reads of the `written` tensors is copied.
  OpNode(const Call& call, TensorList written);

  /// After the call.
  void save_results(const Call& call);

  bool has_inputs() const { return has_inputs_; }

  std::string name() const override { return op_.name; }
  void check(const std::vector<bool>& wanted) const override;
  Gradients apply(Gradients of_outputs, const std::vector<bool>& wanted) const override;
  bool is_plain_view() const override;
  void release() override;

 private:
  struct Saved {
    std::vector<Value> values;       // the arguments and then the results
    std::vector<uint32_t> versions;  // of each tensor in them
  };

  void save(const Value& value, bool is_read, bool must_copy);
  bool is_view() const;
  std::shared_ptr<const Saved> saved() const;
  uint32_t wanted_arguments(const Saved& saved, const std::vector<bool>& wanted) const;
  void check_unchanged(const Saved& saved) const;
  std::vector<Value> box(const Saved& saved, Gradients of_outputs) const;

  const Op& op_;
  uint64_t reads_ = 0;
  bool has_inputs_ = false;
  mutable BriefMutex<> mutex_;  // another thread's backward may release what this one is reading
  std::shared_ptr<Saved> saved_;
};

}  // namespace opsmith::detail
