#include <opsmith/core/make_tensor.h>
#include <opsmith/core/overlap.h>
#include <opsmith/dispatch/outputs.h>
#include <opsmith/infer/formula/launch.h>

#include <algorithm>
#include <bit>

namespace opsmith::detail {
namespace {

bool can_fault(const Formula& formula, DType compute) {
  return !formula.requirements.empty() || (formula.divides && !is_floating(compute));
}

/// Whether the kernel can write straight to `out`, and leave there what a copy of the result would.
bool can_write_directly(const Tensor& out, const Formula& formula, List<const Tensor*> inputs,
                        const FormulaPlan& plan) {
  const FormulaTypes& types = plan.types;
  if (is_boxed(plan.inputs.device.backend()) || can_fault(formula, types.compute)) return false;
  const bool pointwise = plan.reductions.empty();
  const bool rounds_alike =
      out.dtype() == types.result || (pointwise && types.result == types.compute);
  if (!rounds_alike || !(pointwise || out.is_contiguous())) return false;
  return std::ranges::all_of(inputs, [&](const Tensor* input) {
    return (pointwise && is_exact_alias(out, *input)) || !may_overlap(out, *input);
  });
}

Tensor choose_output(const Call& call, const Formula& formula, List<const Tensor*> inputs,
                     const FormulaPlan& plan) {
  const Device device = plan.inputs.device;
  if (!call.out.empty()) {
    const Tensor& out = call.out[0];
    check_out(call, 0, plan.result_sizes, plan.types.result, device);
    check_names_agree("the result", plan.result_names, "out", out.names());
    if (can_write_directly(out, formula, inputs, plan)) {
      note_write(out);  // now as well as afterwards, in case the kernel throws half way
      return out;
    }
  }
  const Dims strides = plan.reductions.empty() ? strides_following(plan.result_sizes, inputs)
                                               : Dims(plan.result_strides);
  return allocate(plan.result_sizes, plan.types.result, device, strides, plan.result_names);
}

}  // namespace

bool is_flat(IntList sizes, List<const Tensor*> inputs, const Tensor& output) {
  return output.is_contiguous() && std::ranges::all_of(inputs, [&](const Tensor* input) {
           return input->is_contiguous() && input->sizes() == sizes;
         });
}

Tensor launch(const Call& call, const Formula& formula, const FormulaArguments& arguments,
              const FormulaPlan& plan) {
  const Backend backend = plan.inputs.device.backend();
  const auto kernel = find_kernel<FormulaKernel>(*call.op, backend);
  Tensor output = choose_output(call, formula, arguments.tensors, plan);
  if (kernel != nullptr && output.numel() != 0) {
    const PromotedOperands operands(formula, arguments, plan.types);
    run_kernel(kernel, {.formula = formula,
                        .compute = plan.types.compute,
                        .sizes = plan.inputs.sizes,
                        .inputs = operands.tensors(),
                        .scalars = operands.scalars(),
                        .output = output,
                        .reductions = plan.reductions,
                        .reduced_dims = plan.reduced_dims,
                        .flat = is_flat(plan.inputs.sizes, operands.tensors(), output),
                        .windows = plan.windows});
  } else if (is_boxed(backend) && output.numel() != 0) {
    run_boxed_kernel(call, backend, {&output, 1});
  }
  if (call.out.empty()) return output;
  return store_out(call, 0, output);
}

void throw_faults(const Formula& formula, uint32_t faults) {
  const auto first = static_cast<size_t>(std::countr_zero(faults));
  if (first >= formula.requirements.size()) throw ValueError("integer division by zero");
  throw ValueError("every element must satisfy `", formula.requirements[first],
                   "`, but some do not");
}

}  // namespace opsmith::detail
