#include <opsmith/autograd/arithmetic.h>
#include <opsmith/autograd/formula_backward.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/dispatch/host.h>
#include <opsmith/infer/formula/launch.h>
#include <opsmith/infer/loss_reduction.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

/// Where the forward call's tensors met. Saved ones and their stand-ins are on different devices.
Broadcast elements_of(const Backward& backward) {
  std::vector<Tensor> layouts;
  std::vector<Operand> operands;
  for (size_t i = 0; i < backward.op().arguments.size(); ++i) {
    for (const Tensor& tensor : backward.argument(i).tensors()) {
      layouts.push_back(tensor.device().is_meta() ? tensor : host::meta(tensor));
      operands.push_back({backward.op().arguments[i].name});
    }
  }
  std::vector<const Tensor*> pointers(layouts.size());
  std::ranges::transform(layouts, pointers.begin(), [](const Tensor& each) { return &each; });
  return {operands, pointers};
}

}  // namespace

FormulaBackward::FormulaBackward(Backward& backward, const FormulaArguments& options)
    : backward_(backward), grad_(backward.grad<Tensor>()), result_(backward.result<Tensor>()) {
  const bool is_reduce = backward.op().body == Body::Reduce;
  if (!is_reduce && options.reduction == 0) {
    sizes_ = grad_.sizes();
    return;
  }
  const Broadcast elements = elements_of(backward);
  sizes_ = elements.sizes;
  const uint32_t mask = reduced_dims(elements, options);
  double count = 1;
  for (size_t dim = 0; dim < sizes_.size(); ++dim) {
    if ((mask >> dim & 1U) == 0) continue;
    reduced_dims_.push_back(static_cast<int64_t>(dim));
    count *= static_cast<double>(sizes_[dim]);
  }
  if (is_reduce || loss_reduction(options.reduction) == LossReduction::Mean) share_ = 1 / count;
  if (!options.keepdim) {
    grad_ = with_reduced_dims(grad_);
    result_ = with_reduced_dims(result_);
  }
}

FormulaBackward::FormulaBackward(Backward& backward, const WindowArguments& window)
    : backward_(backward),
      sizes_(elements_of(backward).sizes),
      window_(window),
      grad_(backward.grad<Tensor>()),
      result_(backward.result<Tensor>()) {}

Tensor FormulaBackward::with_reduced_dims(const Tensor& reduced) const {
  Dims sizes = reduced.sizes();
  Dims strides = reduced.strides();
  for (const int64_t dim : reduced_dims_) {
    sizes.insert(dim, 1);
    strides.insert(dim, 0);
  }
  return make_view(reduced, sizes, strides);
}

Tensor FormulaBackward::spread(const Tensor& elements) const {
  const DType dtype = promote_types(elements.dtype(), floating_compute_type(grad_.dtype()));
  return arithmetic::broadcast(elements.rename({}).to(dtype).to(grad_.device()), sizes_);
}

Tensor FormulaBackward::total(Reduction reduction, const Tensor& elements) const {
  if (window_) return arithmetic::total(reduction, spread(elements), *window_);
  return arithmetic::total(reduction, spread(elements), reduced_dims_);
}

Tensor FormulaBackward::partials(Reduction reduction, const Tensor& elements) const {
  return arithmetic::partials(reduction, spread(elements), reduced_dims_);
}

std::vector<Tensor> FormulaBackward::evaluate(const Formula& program,
                                              const FormulaArguments& operands,
                                              size_t count) const {
  return run(program, operands, sizes_, count, ~0U, std::nullopt);
}

std::vector<Tensor> FormulaBackward::evaluate_windows(const Formula& program,
                                                      const FormulaArguments& operands,
                                                      size_t count) const {
  return run(program, operands, grad_.sizes(), count, ~0U, std::nullopt);
}

Tensor FormulaBackward::share_out(Reduction reduction, const Tensor& gradient,
                                  const Tensor& elements) const {
  return arithmetic::share_out(reduction, gradient.to(floating_compute_type(gradient.dtype())),
                               elements.defined() ? spread(elements) : elements, sizes_,
                               window_.value_or(WindowArguments()));
}

void FormulaBackward::give_outputs(List<uint8_t> arguments, const Formula& program,
                                   const FormulaArguments& operands) {
  // The outputs share a dtype. One that is still to be summed or cast must not be rounded first.
  uint32_t wanted = 0;
  std::optional<DType> dtype;
  for (size_t k = 0; k < arguments.size(); ++k) {
    if (!backward_.needs(arguments[k])) continue;
    const auto& argument = backward_.argument(arguments[k]).as<Tensor>();
    if (wanted == 0) dtype = argument.dtype();
    if (argument.dtype() != dtype || argument.sizes() != IntList(sizes_)) dtype.reset();
    wanted |= 1U << k;
  }
  if (wanted == 0) return;
  const std::vector<Tensor> gradients =
      run(program, operands, sizes_, arguments.size(), wanted, dtype);
  for (size_t k = 0; k < arguments.size(); ++k) {
    backward_.give(arguments[k], gradients[k]);
  }
}

void FormulaBackward::give_multiple(size_t argument, double factor) {
  if (!backward_.needs(argument)) return;
  backward_.give(argument, arithmetic::broadcast(arithmetic::scale(grad_, factor), sizes_));
}

void FormulaBackward::give_product(size_t argument, const Tensor& factor) {
  if (!backward_.needs(argument)) return;
  backward_.give(argument, arithmetic::broadcast(arithmetic::multiply(grad_, factor), sizes_));
}

DType FormulaBackward::compute_type(const Formula& program, List<const Tensor*> inputs) const {
  for (size_t k = 0; k < inputs.size(); ++k) {
    const DType dtype = inputs[k]->dtype();
    const bool is_wide = element_size(dtype) >= 4 && dtype != DType::Float32;
    if (program.tensors[k].role == Role::Tested && is_wide) return DType::Float64;
  }
  return floating_compute_type(grad_.dtype());
}

std::vector<Tensor> FormulaBackward::run(const Formula& program, const FormulaArguments& operands,
                                         IntList sizes, size_t count, uint32_t wanted,
                                         std::optional<DType> preferred) const {
  const Device device = grad_.device();
  if (is_boxed(device.backend())) {
    throw Error("the back end ", device.backend(), " cannot run the gradient of a formula");
  }
  // What was not saved feeds only outputs that are not wanted, so any tensor can stand in.
  std::vector<const Tensor*> inputs(operands.tensors.begin(), operands.tensors.end());
  const Tensor stand_in = window_ ? make_view(grad_, sizes, Dims::filled(sizes.size(), 0)) : grad_;
  const auto is_absent = [&](const Tensor* input) {
    return input->device().is_meta() || (window_ && input == &grad_ && input->sizes() != sizes);
  };
  std::ranges::replace_if(inputs, is_absent, &stand_in);

  const DType compute = compute_type(program, inputs);
  const DType dtype =
      preferred && floating_compute_type(*preferred) == compute ? *preferred : compute;
  const Dims strides = strides_following(sizes, inputs);
  std::vector<Tensor> outputs(count);
  std::vector<const Tensor*> places(count);
  const Tensor* output = nullptr;
  for (size_t k = 0; k < count; ++k) {
    if ((wanted >> k & 1U) == 0) continue;
    outputs[k] = allocate(sizes, dtype, device, strides);
    output = places[k] = &outputs[k];
  }
  const auto kernel = find_kernel<FormulaKernel>(backward_.op(), device.backend());
  if (kernel == nullptr || output == nullptr || output->numel() == 0) return outputs;
  kernel({.formula = program,
          .compute = compute,
          .sizes = sizes,
          .inputs = inputs,
          .scalars = operands.scalars,
          .output = *output,
          .flat = is_flat(sizes, inputs, *output),
          .outputs = count > 1 ? List<const Tensor*>(places) : List<const Tensor*>()});
  return outputs;
}

}  // namespace opsmith::detail
