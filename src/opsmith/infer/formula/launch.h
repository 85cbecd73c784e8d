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
  const FormulaWindows* windows = nullptr;
  IntList result_strides = {};  // of a result that is not pointwise; empty for contiguous
};

/// Returns a new result, or the call's `out` filled with it.
Tensor launch(const Call& call, const Formula& formula, const FormulaArguments& arguments,
              const FormulaPlan& plan);

/// The value of FormulaCall::flat.
bool is_flat(IntList sizes, List<const Tensor*> inputs, const Tensor& output);

/// The value of FormulaCall::reduced_dims. Throws if the op's `dim` is wrong.
uint32_t reduced_dims(const Broadcast& inputs, const FormulaArguments& arguments);

[[noreturn]] OPSMITH_API void throw_faults(const Formula& formula, uint32_t faults);

inline void run_kernel(FormulaKernel kernel, const FormulaCall& call) {
  if (const uint32_t faults = kernel(call); faults != 0) throw_faults(call.formula, faults);
}

/// The mask of FormulaCall::reduced_dims that has every dimension.
constexpr uint32_t all_dims(size_t rank) { return (1U << rank) - 1; }

}  // namespace opsmith::detail
