#include <opsmith/infer/formula/promotion.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

/// The dtype in which one class of operands meets, if the class has any.
class Group {
 public:
  void add(DType dtype) {
    dtype_ = promote_types(dtype_, dtype);
    empty_ = false;
  }

  /// Adds a weaker class, which counts only if it is of a higher category.
  void add_weaker(Group weaker) {
    if (!weaker.empty_ && (empty_ || category(weaker.dtype_) > category(dtype_))) *this = weaker;
  }

  bool empty() const { return empty_; }
  DType dtype() const { return dtype_; }

 private:
  DType dtype_ = DType::Bool;
  bool empty_ = true;
};

Group scalars_with(Role role, const Formula& formula, List<Scalar> scalars) {
  Group group;
  for (size_t i = 0; i < scalars.size(); ++i) {
    if (formula.scalars[i].role != role) continue;
    group.add(scalars[i].is_floating() ? DType::Float32 : scalars[i].dtype());
  }
  return group;
}

DType promoted_dtype(const Call& call, const Formula& formula, const FormulaArguments& arguments) {
  Group all;
  Group zero_dimensional;
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    if (formula.tensors[i].role != Role::Value) continue;
    const Tensor& tensor = *arguments.tensors[i];
    const DType dtype =
        call.widen && is_reduced_float(tensor.dtype()) ? DType::Float32 : tensor.dtype();
    (tensor.dim() > 0 ? all : zero_dimensional).add(dtype);
  }
  all.add_weaker(zero_dimensional);
  if (is_floating(all.dtype())) return all.dtype();
  all.add_weaker(scalars_with(Role::Value, formula, arguments.scalars));
  if (all.empty()) all = scalars_with(Role::Coefficient, formula, arguments.scalars);
  return all.empty() ? DType::Int64 : all.dtype();  // the formula's own numbers are all there is
}

void check_conditions(const Formula& formula, List<const Tensor*> tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (formula.tensors[i].role == Role::Condition && tensors[i]->dtype() != DType::Bool) {
      throw TypeError(formula.tensors[i].name, " must be bool, but is ", tensors[i]->dtype());
    }
  }
}

/// Returns if no argument is to blame, as in a formula of conditions alone.
[[gnu::cold]] void refuse_dtype(const Op& op, const Formula& formula,
                                const FormulaArguments& arguments, DType dtype) {
  if (arguments.dtype) throw TypeError("dtype must be ", op.dtypes, ", but is ", dtype);
  std::vector<const char*> promoted;
  for (const List<Operand> operands : {formula.tensors, formula.scalars}) {
    for (const Operand& operand : operands) {
      if (operand.role == Role::Value) promoted.push_back(operand.name);
    }
  }
  if (promoted.empty()) return;
  if (promoted.size() == 1)
    throw TypeError(promoted[0], " must be ", op.dtypes, ", but is ", dtype);
  throw TypeError(join(promoted, " and "), " must promote to ", op.dtypes, ", but promote to ",
                  dtype);
}

void check_integer_scalars(const Formula& formula, List<Scalar> scalars, DType common) {
  for (size_t i = 0; i < scalars.size(); ++i) {
    if (scalars[i].is_floating() && formula.scalars[i].role != Role::Tested) {
      throw TypeError(formula.scalars[i].name, " must be an integer for ", common,
                      " arguments, but is ", scalars[i]);
    }
  }
}

/// Whether an operand that is too weak to raise the common dtype could still overflow int32.
bool has_wide_integer(const FormulaArguments& arguments) {
  const auto is_wide_scalar = [](Scalar value) {
    return value.to<int32_t>() != value.to<int64_t>();
  };
  const auto is_wide_tensor = [](const Tensor* tensor) { return tensor->dtype() == DType::Int64; };
  return std::ranges::any_of(arguments.scalars, is_wide_scalar) ||
         std::ranges::any_of(arguments.tensors, is_wide_tensor);
}

DType result_dtype(ResultRule rule, DType common, bool dtype_given) {
  switch (rule) {
    case ResultRule::Bool:
      return DType::Bool;
    case ResultRule::Int64:
      return DType::Int64;
    case ResultRule::Widened:
      return is_floating(common) || dtype_given ? common : DType::Int64;
    case ResultRule::Promoted:
      break;
  }
  return common;
}

/// Whether `to` holds every value of `from`.
bool is_lossless(DType from, DType to) {
  if (!is_integer(from) || !is_floating(to)) return promote_types(from, to) == to;
  return element_size(from) < element_size(to);
}

/// `compute`, or float64 if it would not hold what the formula's tests compare.
DType widened_for_tests(DType compute, const Formula& formula, const FormulaArguments& arguments) {
  const bool has_integers = !is_floating(compute);
  bool too_narrow = has_integers && formula.tests_floats;
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    const DType dtype = arguments.tensors[i]->dtype();
    if (formula.tensors[i].role != Role::Tested) continue;
    too_narrow |= has_integers ? is_floating(dtype) : !is_lossless(dtype, compute);
  }
  for (size_t i = 0; has_integers && i < arguments.scalars.size(); ++i) {
    too_narrow |= arguments.scalars[i].is_floating();
  }
  return too_narrow ? DType::Float64 : compute;
}

}  // namespace

FormulaTypes promote(const Call& call, const Formula& formula, const FormulaArguments& arguments,
                     List<Reduction> reductions) {
  check_conditions(formula, arguments.tensors);
  DType common = arguments.dtype ? *arguments.dtype : promoted_dtype(call, formula, arguments);
  if (!call.op->dtypes.contains(common)) refuse_dtype(*call.op, formula, arguments, common);

  if (formula.floats && !is_floating(common)) common = DType::Float32;
  DType result = result_dtype(formula.result, common, arguments.dtype.has_value());
  // A pointwise op's `reduction` argument is not part of its formula, so its rule is added here.
  if (!reductions.empty() && formula.reductions.empty() && !is_floating(result)) {
    if (reductions[0] == Reduction::Mean) {
      result = DType::Float32;
    } else if (result != arguments.dtype) {
      result = DType::Int64;
    }
  }
  DType compute = floating_compute_type(common);
  if (!is_floating(common)) {
    check_integer_scalars(formula, arguments.scalars, common);
    const bool wide = common == DType::Int64 || formula.wide_integers || !reductions.empty() ||
                      has_wide_integer(arguments);
    compute = wide ? DType::Int64 : DType::Int32;
  }
  compute = widened_for_tests(compute, formula, arguments);
  if (formula.needs_integers && is_floating(compute)) {
    throw TypeError("the formula works on bits, so all its arguments must be integers");
  }
  return {common, compute, result};
}

PromotedOperands::PromotedOperands(const Formula& formula, const FormulaArguments& arguments,
                                   FormulaTypes types)
    : tensors_(arguments.tensors), scalars_(arguments.scalars) {
  if (types.common == types.compute) return;

  // Like a Scalar, a 0-d tensor keeps its precision, so a float16 tensor can be scaled by 65536.
  // A 16-bit comparison rounds both, so that a tensor equals the number that it was filled with.
  const bool compares = formula.result == ResultRule::Bool || formula.result == ResultRule::Int64;
  const bool rounds_numbers = compares && is_reduced_float(types.common);
  const bool has_dimensions =
      std::ranges::any_of(tensors_, [](const Tensor* tensor) { return tensor->dim() > 0; });
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = *tensors_[i];
    if (formula.tensors[i].role != Role::Value) continue;
    const bool is_number = has_dimensions && tensor.dim() == 0 && !arguments.dtype;
    if (!is_lossless(tensor.dtype(), types.common) && (rounds_numbers || !is_number)) {
      cast_tensor(i, types.common);
    }
  }
  if (rounds_numbers) round_scalars(formula, Role::Value, types.common);
  if (types.common == DType::Bool && formula.result == ResultRule::Promoted) {
    round_scalars(formula, Role::Coefficient, DType::Bool);
  }
}

void PromotedOperands::cast_tensor(size_t index, DType dtype) {
  if (casts_.empty()) {
    casts_.resize(tensors_.size());
    own_tensors_.assign(tensors_.begin(), tensors_.end());
    tensors_ = own_tensors_;
  }
  casts_[index] = tensors_[index]->to(dtype);
  own_tensors_[index] = &casts_[index];
}

void PromotedOperands::round_scalars(const Formula& formula, Role role, DType dtype) {
  own_scalars_.assign(scalars_.begin(), scalars_.end());
  scalars_ = own_scalars_;
  for (size_t i = 0; i < own_scalars_.size(); ++i) {
    if (formula.scalars[i].role != role) continue;
    own_scalars_[i] = visit_dtype(dtype, [&](auto tag) {
      return Scalar(own_scalars_[i].to<typename decltype(tag)::type>());
    });
  }
}

}  // namespace opsmith::detail
