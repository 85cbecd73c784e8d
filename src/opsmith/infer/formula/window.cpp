// The shape rule of window formulas.
#include <opsmith/infer/formula/launch.h>
#include <opsmith/kernels/common/formula_windows.h>

#include <algorithm>

namespace opsmith::detail {

Tensor call_window(const Call& call, const Formula& formula, const FormulaArguments& arguments,
                   const WindowArguments& window) {
  const FormulaTypes types = promote(call, formula, arguments, formula.reductions);
  const Broadcast inputs(formula.tensors, arguments.tensors);
  const PoolSettings settings{window.kernel_size, window.stride, window.padding, window.dilation,
                              window.ceil_mode};
  const char* const name = formula.tensors.size() == 1 ? formula.tensors[0].name : "the inputs";
  const FormulaWindows windows{PoolGeometry(inputs.sizes, window.spatial_dims, settings, name),
                               window.count_include_pad};

  const auto* const whole = std::ranges::find_if(
      arguments.tensors, [&](const Tensor* tensor) { return tensor->sizes() == inputs.sizes; });
  const Dims& sizes = windows.geometry.output_sizes();
  const Dims strides =
      whole == arguments.tensors.end() ? Dims() : windows.geometry.strides_like(**whole, sizes);
  return launch(call, formula, arguments,
                {.types = types,
                 .inputs = inputs,
                 .result_sizes = sizes,
                 .reductions = formula.reductions,
                 .windows = &windows,
                 .result_strides = strides});
}

}  // namespace opsmith::detail
