// Runs a window formula in up to three steps, so that each formula compiles only pointwise kernels
// and all share those of pooling.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/common/formula_windows.h>
#include <opsmith/kernels/cuda/copy/copy.h>
#include <opsmith/kernels/cuda/formula/engine.h>
#include <opsmith/kernels/cuda/pool/pooling.h>
#include <opsmith/kernels/cuda/support/staging.h>

namespace opsmith::cuda::formula {
namespace {

PoolOp fold_for(Reduction reduction, bool counts_padding) {
  if (reduction == Reduction::Max) return {Fold::Maximum};
  return {Fold::Mean, reduction == Reduction::Sum ? 1 : 0, counts_padding};
}

/// A tensor for each reduction, in the format of the result.
std::vector<Tensor> temporaries(const FormulaCall& call, IntList sizes) {
  const Dims strides = call.windows->geometry.strides_like(call.output, sizes);
  std::vector<Tensor> tensors(call.reductions.size());
  for (Tensor& tensor : tensors) {
    tensor = allocate(sizes, call.compute, call.output.device(), strides);
  }
  return tensors;
}

std::vector<const Tensor*> pointers_to(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> pointers(tensors.size());
  std::ranges::transform(tensors, pointers.begin(), [](const Tensor& each) { return &each; });
  return pointers;
}

std::vector<Tensor> compute_elements(const FormulaCall& call, const PointwiseKernels& kernels) {
  std::vector<Tensor> elements = temporaries(call, call.sizes);
  const std::vector<const Tensor*> outputs = pointers_to(elements);
  run_pointwise({.formula = call.formula,
                 .compute = call.compute,
                 .sizes = call.sizes,
                 .inputs = call.inputs,
                 .scalars = call.scalars,
                 .output = elements[0],
                 .outputs = outputs.size() > 1 ? outputs : List<const Tensor*>()},
                kernels);
  return elements;
}

}  // namespace

void run_windows(const FormulaCall& call, const PointwiseKernels* of_elements,
                 const PointwiseKernels* of_totals) {
  const Tensor& first = *call.inputs[0];
  const bool is_plain = of_totals == nullptr && first.dtype() == call.output.dtype();
  const std::vector<Tensor> elements = of_elements != nullptr ? compute_elements(call, *of_elements)
                                       : is_plain || first.dtype() == call.compute
                                           ? std::vector{first}
                                           : std::vector{packed(first, call.compute)};

  const bool folds_into_output = of_totals == nullptr && elements[0].dtype() == call.output.dtype();
  const std::vector<Tensor> totals =
      folds_into_output ? std::vector{call.output} : temporaries(call, call.output.sizes());
  for (size_t k = 0; k < totals.size(); ++k) {
    pool(totals[k], elements[k], call.windows->geometry,
         fold_for(call.reductions[k], call.windows->counts_padding));
  }
  if (folds_into_output) return;
  if (of_totals == nullptr) return copy_on_device(call.output, totals[0]);
  run_pointwise({.formula = call.formula,
                 .compute = call.compute,
                 .sizes = call.output.sizes(),
                 .inputs = pointers_to(totals),
                 .scalars = call.scalars,
                 .output = call.output},
                *of_totals);
}

}  // namespace opsmith::cuda::formula
