// The short path of formula calls, for tiny tensors on which the shape rule would take longest.
#pragma once

#include <opsmith/infer/formula/launch.h>

namespace opsmith::detail {

/// The CPU kernel, if the call is of the commonest kind, whose shape rule has nothing to decide:
/// contiguous, unnamed, non-empty tensors of one size and one floating dtype, which the result has
/// too. Null for any other call.
[[gnu::always_inline]] inline FormulaKernel find_flat_kernel(const Call& call,
                                                             const Formula& formula,
                                                             const FormulaArguments& arguments) {
  if (arguments.tensors.empty() || call.widen || formula.needs_integers) return nullptr;
  const Tensor& first = *arguments.tensors[0];
  const DType dtype = first.dtype();
  if (!is_floating(dtype) || !call.op->dtypes.contains(dtype) || first.numel() == 0) return nullptr;
  if (formula.result > ResultRule::Widened || arguments.dtype.value_or(dtype) != dtype) {
    return nullptr;
  }
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    const Tensor& tensor = *arguments.tensors[i];
    if ((tensor.impl().load_flags() & (kContiguous | kNamed)) != kContiguous ||
        !tensor.device().is_cpu() || formula.tensors[i].role != Role::Value) {
      return nullptr;
    }
    if (i > 0 && (tensor.dtype() != dtype || tensor.sizes() != first.sizes())) return nullptr;
  }
  return find_kernel<FormulaKernel>(*call.op, Backend::Cpu);
}

/// Runs a call that find_flat_kernel accepted. A reduction covers every dimension.
[[gnu::always_inline]] inline void run_flat(FormulaKernel kernel, const Formula& formula,
                                            const FormulaArguments& arguments, const Tensor& output,
                                            List<Reduction> reductions = {}) {
  const Tensor& first = *arguments.tensors[0];
  run_kernel(kernel, {.formula = formula,
                      .compute = floating_compute_type(first.dtype()),
                      .sizes = first.sizes(),
                      .inputs = arguments.tensors,
                      .scalars = arguments.scalars,
                      .output = output,
                      .reductions = reductions,
                      .reduced_dims = reductions.empty() ? 0 : all_dims(first.sizes().size()),
                      .flat = true});
}

}  // namespace opsmith::detail
