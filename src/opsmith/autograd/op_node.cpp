#include <opsmith/autograd/arithmetic.h>
#include <opsmith/autograd/backward.h>
#include <opsmith/autograd/history.h>
#include <opsmith/autograd/op_node.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/overlap.h>
#include <opsmith/dispatch/host.h>
#include <opsmith/dispatch/observer.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

/// See kPossibleWrite: looking at a tensor through NumPy must not spoil a backward.
uint32_t count_of_writes(const Tensor& tensor) { return static_cast<uint32_t>(tensor.version()); }

/// The saved values without the stand-ins, which observers would take for tensors of the program.
std::vector<Value> without_stand_ins(const Op& op, std::vector<Value> saved, uint64_t reads) {
  const size_t count = op.arguments.size();
  for (size_t i = 0; i < saved.size(); ++i) {
    const size_t bit = i < count ? i : kMaxArguments + i - count;
    if ((reads >> bit & 1U) == 0 && !saved[i].tensors().empty()) saved[i] = Value();
  }
  return saved;
}

}  // namespace

bool is_changed_with(TensorList tensors, TensorList written) {
  return std::ranges::any_of(tensors, [&](const Tensor& tensor) {
    return std::ranges::any_of(written, [&](const Tensor& other) {
      // Empty tensors and those on meta have no addresses, but do share a version and views.
      return tensor.impl().storage == other.impl().storage || may_overlap(tensor, other);
    });
  });
}

const GradientRule* find_rule(const Op& op, size_t argument) {
  const auto* found = std::ranges::find(op.gradient.rules, argument, &GradientRule::argument);
  return found != op.gradient.rules.end() ? found : nullptr;
}

void Backward::give(size_t argument, TensorList gradients) {
  if (!needs(argument)) return;
  const size_t count = values_[argument].tensors().size();
  if (gradients.size() != count) {
    throw ValueError(op_.arguments[argument].name, " has ", count, " tensors, but was given ",
                     gradients.size(), " gradients");
  }
  Tensor* place = gradients_;
  for (size_t earlier = 0; earlier < argument; ++earlier) {
    place += values_[earlier].tensors().size();
  }
  std::ranges::copy(gradients, place);
}

OpNode::OpNode(const Call& call, TensorList written)
    : op_(*call.op), saved_(std::make_shared<Saved>()) {
  const size_t count = op_.arguments.size();
  inputs.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const GradientRule* rule = find_rule(op_, i);
    for (const Tensor& tensor : call.arguments[i].tensors()) {
      const bool counts = tensor.requires_grad() && (rule == nullptr || !rule->is_constant);
      inputs.push_back(counts ? edge_of(tensor) : Edge());
      has_inputs_ |= counts;
      if (counts && rule != nullptr) reads_ |= rule->reads;
    }
  }
  saved_->values.reserve(count + op_.results.size());
  saved_->versions.reserve(inputs.size() + op_.results.size());
  for (size_t i = 0; i < count; ++i) {
    const Value& argument = call.arguments[i];
    save(argument, (reads_ >> i & 1U) != 0, is_changed_with(argument.tensors(), written));
  }
}

void OpNode::save_results(const Call& call) {
  for (size_t i = 0; i < op_.results.size(); ++i) {
    // A reduction's result is small, and with a copy saved it can still be changed in place.
    save(call.results[i], (reads_ >> (kMaxArguments + i) & 1U) != 0,
         op_.body == Body::Reduce || op_.body == Body::Window);
  }
}

void OpNode::save(const Value& value, bool is_read, bool must_copy) {
  // An alias has no history, so a saved result does not keep its own node alive.
  const auto keep = [&](const Tensor& tensor) {
    Tensor kept = is_read ? make_alias(tensor) : host::meta(tensor);
    if (is_read && (must_copy || (kept.impl().load_flags() & kMisaligned) != 0))
      kept = arithmetic::copy(kept);
    saved_->versions.push_back(count_of_writes(kept));
    return kept;
  };
  if (value.kind() == Value::Kind::Tensor) {
    saved_->values.emplace_back(keep(value.as<Tensor>()));
  } else if (value.kind() == Value::Kind::TensorList) {
    std::vector<Tensor> kept(value.tensors().size());
    std::ranges::transform(value.tensors(), kept.begin(), keep);
    saved_->values.emplace_back(kept);
  } else {
    saved_->values.push_back(value);
  }
}

std::shared_ptr<const OpNode::Saved> OpNode::saved() const {
  const std::lock_guard lock(mutex_);
  if (!saved_) {
    throw Error(
        "an earlier backward has freed this part of the graph; run the forward again, or give the "
        "earlier one retain_graph");
  }
  return saved_;
}

bool OpNode::is_view() const {
  return !op_.results.empty() && op_.results[0].aliased && !op_.results[0].mutated;
}

bool OpNode::is_plain_view() const {
  // A user's view may state any gradient, such as a reversed one.
  return is_view() && std::string_view(op_.library) == "opsmith";
}

void OpNode::release() {
  // Views and casts of a weight are made once and used in many graphs, and hold no memory.
  if (is_view() && reads_ == 0) return;
  std::shared_ptr<Saved> freed;  // outside the lock, since the memory's owner may be Python
  const std::lock_guard lock(mutex_);
  freed.swap(saved_);
}

uint32_t OpNode::wanted_arguments(const Saved& saved, const std::vector<bool>& wanted) const {
  uint32_t mask = 0;
  size_t input = 0;
  for (size_t i = 0; i < op_.arguments.size(); ++i) {
    for (const size_t end = input + saved.values[i].tensors().size(); input < end; ++input) {
      if (wanted[input]) mask |= 1U << i;
    }
  }
  return mask;
}

void OpNode::check_unchanged(const Saved& saved) const {
  const uint32_t* version = saved.versions.data();
  for (size_t i = 0; i < saved.values.size(); ++i) {
    for (const Tensor& tensor : saved.values[i].tensors()) {
      if (count_of_writes(tensor) == *version++ || tensor.numel() == 0) continue;
      throw Error("its gradient needs ",
                  i < op_.arguments.size() ? op_.arguments[i].name : "its result", " (",
                  describe(tensor), "), which has been changed in place since; change a clone");
    }
  }
}

void OpNode::check(const std::vector<bool>& wanted) const {
  const std::shared_ptr<const Saved> kept = saved();
  const uint32_t mask = wanted_arguments(*kept, wanted);
  for (size_t i = 0; i < op_.arguments.size(); ++i) {
    if ((mask >> i & 1U) == 0 || find_rule(op_, i) != nullptr) continue;
    throw Error("the op has no gradient for ", op_.arguments[i].name,
                "; detach that argument, or state one under 'grad' in the op's entry");
  }
  check_unchanged(*kept);
}

/// The gradients in the form of the results, with zeros for those that have none.
std::vector<Value> OpNode::box(const Saved& saved, Gradients of_outputs) const {
  const auto first = saved.values.begin() + static_cast<ptrdiff_t>(op_.arguments.size());
  std::vector<Value> boxed(first, saved.values.end());
  size_t output = 0;
  for (Value& value : boxed) {
    const size_t count = value.tensors().size();
    for (size_t i = output; i < output + count; ++i) {
      if (of_outputs[i].defined()) continue;
      const Outline& outline = outputs[i];
      const Tensor zero = arithmetic::filled({}, 0, outline.dtype, outline.device);
      of_outputs[i] = arithmetic::broadcast(zero, outline.sizes);
    }
    if (value.kind() == Value::Kind::Tensor) value = of_outputs[output];
    if (value.kind() == Value::Kind::TensorList) {
      value = TensorList(of_outputs.data() + output, count);
    }
    output += count;
  }
  return boxed;
}

Gradients OpNode::apply(Gradients of_outputs, const std::vector<bool>& wanted) const {
  const std::shared_ptr<const Saved> kept = saved();
  check_unchanged(*kept);  // again, since a leaf's `grad` may have been among the saved tensors
  const std::vector<Value> of_results = box(*kept, std::move(of_outputs));
  Gradients gradients(inputs.size());
  Backward backward(op_, kept->values.data(), of_results.data(), wanted_arguments(*kept, wanted),
                    gradients.data());
  const auto run = [&] {
    if (op_.gradient.backward != nullptr) op_.gradient.backward(backward);
    return TensorList(gradients);
  };
  if (is_observed()) {
    run_observed({op_, without_stand_ins(op_, kept->values, reads_), of_results, {}}, run);
  } else {
    run();
  }
  return gradients;
}

}  // namespace opsmith::detail
