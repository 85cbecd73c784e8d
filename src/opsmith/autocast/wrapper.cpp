#include <opsmith/autocast/region.h>
#include <opsmith/autocast/wrapper.h>
#include <opsmith/dispatch/observer.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

bool is_eligible(const Tensor& tensor) {
  return is_reduced_float(tensor.dtype()) || tensor.dtype() == DType::Float32;
}

[[noreturn]] void throw_banned(const Call& call) {
  const char* instead = call.op->instead;
  throw Error(called_name(call), ": this op is banned under autocast; ",
              *instead != '\0' ? concat("use ", instead, " instead, or ") : "",
              "call it in a region that is not enabled");
}

/// One call, on its way through a policy.
class Caster {
 public:
  Caster(Call& call, const AutocastPlan& plan, RegionStack& stack)
      : call_(call), plan_(plan), stack_(stack) {}

  void cast_to(DType target) {
    const bool folds = target == DType::Float32 && can_fold_widening();
    for (const uint8_t position : plan_.tensors) {
      if (folds) {
        call_.widen |= record_folds(position);
      } else {
        cast_argument(position, target);
      }
    }
  }

  void promote() {
    std::optional<DType> widest;
    for (const uint8_t position : plan_.tensors) {
      for (const Tensor& tensor : tensors(position)) {
        if (!is_eligible(tensor)) continue;
        widest = promote_types(widest.value_or(tensor.dtype()), tensor.dtype());
      }
    }
    if (widest) cast_to(*widest);
  }

  void set_dtype() {
    if (plan_.dtype_argument < 0) refuse(Policy::SetDtype, "an optional dtype argument");
    Value& dtype = call_.arguments[plan_.dtype_argument];
    if (!dtype.is_none() || !is_first_eligible()) return;
    dtype = DType::Float32;
    record_folds(plan_.tensors[0]);
  }

  /// Runs the call, through the overload with a dtype if there is one to give.
  void run_with_appended_dtype() {
    if (plan_.dtype_overload == nullptr) {
      refuse(Policy::AppendDtype, "an overload with the same arguments and then a dtype");
    }
    if (!is_first_eligible()) return run_below_autocast(call_);
    record_folds(plan_.tensors[0]);
    std::vector<Value> arguments;
    arguments.reserve(plan_.dtype_overload->arguments.size());
    arguments.assign(call_.arguments, call_.arguments + call_.op->arguments.size());
    arguments.emplace_back(DType::Float32);
    Call appended = call_;
    appended.op = plan_.dtype_overload;
    appended.arguments = arguments.data();
    run_below_autocast(appended);
  }

 private:
  TensorList tensors(size_t position) const { return call_.arguments[position].tensors(); }

  bool is_first_eligible() const {
    if (plan_.tensors.empty()) return false;
    const TensorList first = tensors(plan_.tensors[0]);
    return !first.empty() && is_eligible(first[0]);
  }

  /// A boxed kernel cannot see Call::widen, and a dtype that the caller chose must not be widened.
  /// The gradient of a hand-written kernel may count on the dtypes that the kernel declares.
  bool can_fold_widening() const {
    const bool is_recorded = grad_enabled && (tensor_flags(call_) & kRequiresGrad) != 0;
    if (is_recorded && call_.op->body == Body::Kernels) return false;
    const List<Value> arguments(call_.arguments, call_.op->arguments.size());
    return plan_.folds_widening && std::ranges::none_of(arguments, [](const Value& argument) {
             return argument.kind() == Value::Kind::DType ||
                    (flags_of(argument.tensors()) & kBoxedBackend) != 0;
           });
  }

  /// Returns whether the argument has a tensor to widen.
  bool record_folds(size_t position) {
    bool any = false;
    for (const Tensor& tensor : tensors(position)) {
      if (!is_reduced_float(tensor.dtype())) continue;
      record(position, tensor, DType::Float32, CastMethod::Folded);
      any = true;
    }
    return any;
  }

  void cast_argument(size_t position, DType target) {
    const auto needs_cast = [&](const Tensor& t) { return is_eligible(t) && t.dtype() != target; };
    const TensorList given = tensors(position);
    if (std::ranges::none_of(given, needs_cast)) return;
    if (!call_.op->arguments[position].is_list) {
      call_.arguments[position] = cast(position, given[0], target);
      return;
    }
    std::vector<Tensor> list(given.begin(), given.end());
    for (Tensor& tensor : list) {
      if (needs_cast(tensor)) tensor = cast(position, tensor, target);
    }
    call_.arguments[position] = list;
  }

  Tensor cast(size_t position, const Tensor& tensor, DType target) try {
    // The op may return a view of such an argument, and two results must not share one cast.
    const bool escapes = call_.op->arguments[position].aliased;
    CastCache::Result result =
        escapes ? CastCache::Result{tensor.to(target), false} : stack_.cache().cast(tensor, target);
    record(position, tensor, target, result.was_cached ? CastMethod::Cached : CastMethod::Copied);
    return std::move(result.cast);
  } catch (Error& error) {
    rethrow_in(call_, error);
  }

  void record(size_t position, const Tensor& tensor, DType target, CastMethod how) {
    int64_t bytes = 0;
    if (__builtin_mul_overflow(tensor.numel(), element_size(target), &bytes)) bytes = INT64_MAX;
    const char* argument = call_.op->arguments[position].name;
    stack_.record({call_.op, argument, tensor.dtype(), target, how, 1, bytes});
    if (is_observed()) report_to_observers({*call_.op, position, tensor.dtype(), target, how});
  }

  [[noreturn]] void refuse(Policy policy, const char* need) const {
    throw ValueError(called_name(call_), ": the policy ", policy, " needs ", need, ", which ",
                     qualified_name(*call_.op), " does not have");
  }

  Call& call_;
  const AutocastPlan& plan_;
  RegionStack& stack_;
};

}  // namespace

void run_autocast(Call& call, const AutocastPlan& plan) {
  RegionStack& stack = *RegionStack::current();
  const Region* region = stack.active();
  if (region == nullptr) return run_below_autocast(call);

  const Policy policy = stack.policy_of(*call.op);
  if (policy == Policy::Banned) throw_banned(call);
  const bool is_plain = call.form == Form::Plain;
  if (is_plain && policy == Policy::None && is_made_of_parts(*call.op)) {
    return run_below_autocast(call);
  }

  const RegionStack::Suspension suspension(stack);
  Caster caster(call, plan, stack);
  switch (is_plain ? policy : Policy::None) {
    case Policy::Fp16:
      caster.cast_to(region->low());
      break;
    case Policy::Fp32:
      caster.cast_to(DType::Float32);
      break;
    case Policy::Promote:
      caster.promote();
      break;
    case Policy::SetDtype:
      caster.set_dtype();
      break;
    case Policy::AppendDtype:
      return caster.run_with_appended_dtype();
    case Policy::None:
    case Policy::Banned:
      break;
  }
  run_below_autocast(call);
}

}  // namespace opsmith::detail
