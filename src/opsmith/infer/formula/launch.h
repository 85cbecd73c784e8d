// Running a checked formula call: its output, its kernel and its faults.
#pragma once

#include <opsmith/dispatch/table.h>
#include <opsmith/infer/formula/broadcast.h>
#include <opsmith/infer/formula/promotion.h>

namespace opsmith::detail {

/// What the shape rule decided.
struct FormulaPlan {
  FormulaTypes types;
  const Broadcast& inputs;
  IntList result_sizes;
  DimnameList result_names = {};
  List<Reduction> reductions = {};
  uint32_t reduced_dims = 0;
};

/// Returns a new result, or the call's `out` filled with it.
Tensor launch(const Call& call, const Formula& formula, const FormulaArguments& arguments,
              const FormulaPlan& plan);

[[noreturn]] void throw_faults(const Formula& formula, uint32_t faults);

inline void run_kernel(FormulaKernel kernel, const FormulaCall& call) {
  if (const uint32_t faults = kernel(call); faults != 0) throw_faults(call.formula, faults);
}

/// The mask of FormulaCall::reduced_dims that has every dimension.
constexpr uint32_t all_dims(size_t rank) { return (1U << rank) - 1; }

/// The CPU kernel, if the call is of the commonest kind, whose shape rule has nothing to decide:
/// contiguous, unnamed, non-empty tensors of one size and one floating dtype, which the result has
/// too. Null for any other call.
[[gnu::always_inline]] inline FormulaKernel find_flat_kernel(const Call& call,
                                                             const Formula& formula,
                                                             const FormulaArguments& arguments) {
  if (arguments.tensors.empty() || call.widen || !call.out.empty()) return nullptr;
  const Tensor& first = *arguments.tensors[0];
  const DType dtype = first.dtype();
  if (!is_floating(dtype) || !call.op->dtypes.contains(dtype) || first.numel() == 0) return nullptr;
  if (formula.result > ResultRule::Widened || arguments.dtype.value_or(dtype) != dtype) {
    return nullptr;
  }
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    const Tensor& tensor = *arguments.tensors[i];
    if ((tensor.flags() & (kContiguous | kNamed)) != kContiguous || !tensor.device().is_cpu() ||
        formula.tensors[i].role != Role::Value) {
      return nullptr;
    }
    if (i > 0 && (tensor.dtype() != dtype || tensor.sizes() != first.sizes())) return nullptr;
  }
  return find_kernel<FormulaKernel>(*call.op, Backend::Cpu);
}

}  // namespace opsmith::detail
