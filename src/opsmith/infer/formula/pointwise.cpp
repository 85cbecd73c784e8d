// The shape rule of pointwise formulas.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/formula/launch.h>

namespace opsmith::detail {
namespace {

List<Reduction> reductions_for(int64_t reduction) {
  static constexpr Reduction kMean[] = {Reduction::Mean};
  static constexpr Reduction kSum[] = {Reduction::Sum};
  switch (reduction) {
    case 0:
      return {};
    case 1:
      return kMean;
    case 2:
      return kSum;
    default:
      throw ValueError("reduction must be 0 (none), 1 (mean) or 2 (sum), but is ", reduction);
  }
}

// Not inlined, so that the short path does not pay for this one's stack frame.
[[gnu::noinline]] Tensor call_general(const Call& call, const Formula& formula,
                                      const FormulaArguments& arguments) {
  const List<Reduction> reductions = reductions_for(arguments.reduction);
  const FormulaTypes types = promote(call, formula, arguments, reductions);
  const Broadcast inputs(formula.tensors, arguments.tensors);
  if (reductions.empty()) {
    return launch(call, formula, arguments, {types, inputs, inputs.sizes, inputs.names});
  }
  return launch(call, formula, arguments,
                {types, inputs, {}, {}, reductions, all_dims(inputs.sizes.size())});
}

Tensor call_flat(FormulaKernel kernel, const Formula& formula, const FormulaArguments& arguments) {
  const Tensor& first = *arguments.tensors[0];
  Tensor output = allocate_contiguous(first.sizes(), first.numel(), first.dtype());
  run_kernel(kernel, {.formula = formula,
                      .compute = floating_compute_type(first.dtype()),
                      .sizes = first.sizes(),
                      .inputs = arguments.tensors,
                      .scalars = arguments.scalars,
                      .output = output,
                      .flat = true});
  return output;
}

}  // namespace

Tensor call_pointwise(const Call& call, const Formula& formula, const FormulaArguments& arguments) {
  const FormulaKernel kernel = find_flat_kernel(call, formula, arguments);
  if (kernel == nullptr || arguments.reduction != 0) return call_general(call, formula, arguments);
  return call_flat(kernel, formula, arguments);
}

}  // namespace opsmith::detail
