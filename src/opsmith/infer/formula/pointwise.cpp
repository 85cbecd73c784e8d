// The shape rule of pointwise formulas.
#include <opsmith/core/make_tensor.h>
#include <opsmith/dispatch/outputs.h>
#include <opsmith/infer/formula/flat.h>
#include <opsmith/infer/loss_reduction.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

List<Reduction> reductions_for(int64_t reduction) {
  static constexpr Reduction kMean[] = {Reduction::Mean};
  static constexpr Reduction kSum[] = {Reduction::Sum};
  const LossReduction chosen = loss_reduction(reduction);
  if (chosen == LossReduction::None) return {};
  return chosen == LossReduction::Mean ? kMean : kSum;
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

/// Whether `out` is laid out like the inputs, and each of them is either `out` or apart from it.
bool is_flat_out(const Tensor& out, List<const Tensor*> inputs) {
  const Tensor& first = *inputs[0];
  if ((out.impl().load_flags() & (kContiguous | kReadOnly)) != kContiguous ||
      !out.device().is_cpu() || out.dtype() != first.dtype() || out.sizes() != first.sizes()) {
    return false;
  }
  // The general path decides whether a view of a leaf may be written.
  if (out.is_view() && (out.impl().base->load_flags() & kRequiresGrad) != 0) return false;
  const auto bytes = static_cast<uintptr_t>(out.numel() * element_size(out.dtype()));
  const auto target = reinterpret_cast<uintptr_t>(out.impl().data);
  return std::ranges::all_of(inputs, [&](const Tensor* input) {
    const auto source = reinterpret_cast<uintptr_t>(input->impl().data);
    return source == target || source >= target + bytes || target >= source + bytes;
  });
}

[[gnu::noinline]] Tensor call_flat_into_out(FormulaKernel kernel, const Call& call,
                                            const Formula& formula,
                                            const FormulaArguments& arguments) {
  const Tensor& out = call.out[0];
  if (!formula.requirements.empty() || !is_flat_out(out, arguments.tensors)) {
    return call_general(call, formula, arguments);
  }
  run_flat(kernel, formula, arguments, out);
  note_write(out);
  return out;
}

Tensor call_flat(FormulaKernel kernel, const Formula& formula, const FormulaArguments& arguments) {
  const Tensor& first = *arguments.tensors[0];
  Tensor output = allocate_contiguous(first.sizes(), first.numel(), first.dtype());
  run_flat(kernel, formula, arguments, output);
  return output;
}

}  // namespace

Tensor call_pointwise(const Call& call, const Formula& formula, const FormulaArguments& arguments) {
  const FormulaKernel kernel = find_flat_kernel(call, formula, arguments);
  if (kernel == nullptr || arguments.reduction != 0) return call_general(call, formula, arguments);
  if (!call.out.empty()) return call_flat_into_out(kernel, call, formula, arguments);
  return call_flat(kernel, formula, arguments);
}

}  // namespace opsmith::detail
