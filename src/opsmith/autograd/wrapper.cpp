// The autograd layer: it refuses the writes that it could not follow, and records the call.
#include <opsmith/autograd/arithmetic.h>
#include <opsmith/autograd/backward.h>
#include <opsmith/autograd/grad_mode.h>
#include <opsmith/autograd/history.h>
#include <opsmith/autograd/op_node.h>
#include <opsmith/core/make_tensor.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

/// What an op without a gradient in its results leaves in a tensor that it overwrites.
class Overwrite final : public Node {
 public:
  explicit Overwrite(const Tensor& tensor) { inputs.push_back(edge_of(tensor)); }

  std::string name() const override { return "an in-place op"; }
  Gradients apply(Gradients /*of_outputs*/, const std::vector<bool>& /*wanted*/) const override {
    return Gradients(1);
  }
};

template <class... Parts>
[[noreturn]] void refuse(const Call& call, const Parts&... parts) {
  throw Error(called_name(call), ": ", parts...);
}

bool is_written(const Call& call, size_t argument) {
  return call.op->arguments[argument].mutated || (argument == 0 && call.form == Form::InPlace);
}

bool is_among(const Tensor& tensor, TensorList others) {
  return std::ranges::any_of(others, [&](const Tensor& other) { return other.is_same(tensor); });
}

/// Calls `visit(name, tensor)` for each tensor of an argument that the call changes.
template <class Visit>
void for_each_written(const Call& call, Visit visit) {
  for (size_t i = 0; i < call.op->arguments.size(); ++i) {
    if (!is_written(call, i)) continue;
    for (const Tensor& tensor : call.arguments[i].tensors()) {
      visit(call.op->arguments[i].name, tensor);
    }
  }
}

/// Calls `replace(tensor)` for each tensor in `value`, and keeps what it returns.
template <class Replace>
void replace_tensors(Value& value, Replace replace) {
  if (value.kind() == Value::Kind::Tensor) {
    value = replace(value.as<Tensor>());
  } else if (value.kind() == Value::Kind::TensorList) {
    std::vector<Tensor> tensors(value.tensors().size());
    std::ranges::transform(value.tensors(), tensors.begin(), replace);
    value = tensors;
  }
}

void check_may_change(const Call& call, const char* name, const Tensor& tensor) {
  if (tensor.requires_grad() && tensor.is_leaf()) {
    refuse(call, name, " is a leaf that requires grad, so it can be changed only under no_grad");
  }
  if (tensor.is_view() && (tensor.impl().load_flags() & kAutogradFlags) != 0) {
    refuse(call, name, " is a view of a tensor that requires grad, so it cannot be changed in ",
           "place; change a clone, or use the op's plain form");
  }
}

/// A tensor that shares the elements but had no history would silently go without one.
void check_may_get_history(const Call& call, const char* name, const Tensor& tensor) {
  if (tensor.requires_grad() || !is_floating(tensor.dtype())) return;
  if (tensor.is_view() || tensor.impl().references >= kViewReference) {
    refuse(call, name, tensor.is_view() ? " is a view" : " has views",
           ", so it cannot be changed in place by a tensor that requires grad; change a clone, ",
           "or use the op's plain form");
  }
}

/// A result that only happens to view a temporary of the op is no view to its caller.
bool hides_its_base(const Parameter& result, const Tensor& tensor) {
  const TensorImpl* base = tensor.impl().base;
  return !result.aliased && base != nullptr && base->base == nullptr &&
         base->references == kViewReference && (base->flags & kLeaf) == 0;
}

/// Whether the op gave back an argument whose gradient is the result's, as a needless cast does.
bool returned_its_argument(const Call& call) {
  const Op& op = *call.op;
  if (op.results.size() != 1 || call.results[0].kind() != Value::Kind::Tensor) return false;
  return std::ranges::any_of(op.gradient.rules, [&](const GradientRule& rule) {
    return rule.is_identity && !is_written(call, rule.argument) &&
           is_among(call.results[0].as<Tensor>(), call.arguments[rule.argument].tensors());
  });
}

void run_unrecorded(Call& call) {
  const NoGrad no_grad;
  run_below_autograd(call);
}

void run_as_constant(Call& call, TensorList written) {
  run_unrecorded(call);
  for (const Tensor& tensor : written) {
    if (tensor.requires_grad()) add_output(std::make_shared<Overwrite>(tensor), tensor);
  }
  for (size_t i = 0; i < call.op->results.size(); ++i) {
    replace_tensors(call.results[i], [&](const Tensor& tensor) {
      return tensor.requires_grad() && !is_among(tensor, written) ? make_alias(tensor) : tensor;
    });
  }
}

std::shared_ptr<Node> dead_end(const Call& call, const char* reason) {
  auto node = std::make_shared<DeadEnd>(call.op->name, reason);
  for (size_t i = 0; i < call.op->arguments.size(); ++i) {
    for (const Tensor& tensor : call.arguments[i].tensors()) {
      node->inputs.push_back(edge_of(tensor));
    }
  }
  return node;
}

void record_by_rules(Call& call, TensorList written) {
  const Op& op = *call.op;
  const auto node = std::make_shared<OpNode>(call, written);
  if (!node->has_inputs()) return run_as_constant(call, written);

  // An op with a gradient follows only the written tensors that it returns. The others, such as
  // running statistics, are its state.
  const bool is_missing = op.gradient.kind == Differentiation::Missing;
  const bool returns_written =
      call.form == Form::InPlace || std::ranges::any_of(op.results, &Parameter::mutated);
  for_each_written(call, [&](const char* name, const Tensor& tensor) {
    if (is_missing || returns_written) check_may_get_history(call, name, tensor);
  });
  const std::shared_ptr<Node> unfollowed =
      written.empty() ? nullptr : dead_end(call, "the op has no gradient for what it changed");

  run_unrecorded(call);
  if (returned_its_argument(call)) return;
  node->save_results(call);

  for (const Tensor& tensor : written) {
    if (tensor.requires_grad() || (is_missing && is_floating(tensor.dtype()))) {
      add_output(unfollowed, tensor);
    }
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    replace_tensors(call.results[i], [&](const Tensor& tensor) {
      if (!is_floating(tensor.dtype())) {
        node->outputs.emplace_back(tensor);
        return tensor;
      }
      const NoGrad no_grad;
      const bool is_shared = tensor.impl().references != 1 && !is_among(tensor, written);
      Tensor own = is_shared                               ? tensor.rename(tensor.names())
                   : hides_its_base(op.results[i], tensor) ? make_alias(tensor)
                                                           : tensor;
      add_output(node, own);
      return own;
    });
  }
}

void record_by_parts(Call& call) {
  const Op& op = *call.op;
  for_each_written(call, [&](const char* name, const Tensor& tensor) {
    if ((tensor.impl().load_flags() & kMisaligned) == 0) return;
    refuse(call, name, " is misaligned, so it cannot be changed while gradients are recorded");
  });
  // The parts may save what is about to be overwritten, and realigning would drop the history.
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    if (op.arguments[i].aliased) continue;
    replace_tensors(call.arguments[i], [&](const Tensor& tensor) {
      const bool is_overwritten = is_changed_with({&tensor, 1}, call.out);
      const bool is_misaligned = (tensor.impl().load_flags() & kMisaligned) != 0;
      return is_overwritten || is_misaligned ? arithmetic::copy(tensor) : tensor;
    });
  }
  op.gradient.parts != nullptr ? op.gradient.parts(call) : run_below_autograd(call);

  const bool may_hide_work = op.body == Body::AnyBackend && op.gradient.parts == nullptr;
  for (size_t i = 0; i < op.results.size() && call.out.empty(); ++i) {
    replace_tensors(call.results[i], [&](const Tensor& tensor) {
      if (tensor.requires_grad() && hides_its_base(op.results[i], tensor)) {
        Tensor own = make_alias(tensor);
        set_history(own, edge_of(tensor));
        return own;
      }
      if (may_hide_work && !tensor.requires_grad() && is_floating(tensor.dtype()) &&
          is_sole_owner(tensor)) {
        add_output(dead_end(call, "the op has no gradient; state one under 'grad' in its entry"),
                   tensor);
      }
      return tensor;
    });
  }
}

}  // namespace

void run_autograd(Call& call) {
  if (call.form == Form::Out) {
    if (((tensor_flags(call) & kRequiresGrad) | (flags_of(call.out) & kViewsHistory)) != 0) {
      refuse(call, "out= records no gradient, but a tensor here requires grad; drop out=, ",
             "or use no_grad");
    }
    return run_unrecorded(call);
  }
  std::vector<Tensor> written;
  for_each_written(call, [&](const char* name, const Tensor& tensor) {
    check_may_change(call, name, tensor);
    written.push_back(tensor);
  });
  if ((tensor_flags(call) & kRequiresGrad) == 0) return run_below_autograd(call);
  switch (call.op->gradient.kind) {
    case Differentiation::Constant:
      return run_as_constant(call, written);
    case Differentiation::ByParts:
      return record_by_parts(call);
    case Differentiation::Missing:
    case Differentiation::ByRules:
      return record_by_rules(call, written);
  }
}

}  // namespace opsmith::detail
