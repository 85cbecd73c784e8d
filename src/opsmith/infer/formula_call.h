// The one shape rule of all formula ops: it promotes, broadcasts, allocates and runs the kernel.
#pragma once

#include <opsmith/dispatch/call.h>
#include <opsmith/infer/formula.h>

namespace opsmith::detail {

struct FormulaArguments {
  /// In the order of the formula's `tensors` and `scalars`.
  List<const Tensor*> tensors = {};
  List<Scalar> scalars = {};
  /// The op's `dim`, by index or by name. With neither, a reduction covers every dimension.
  IntList dims = {};
  DimnameList names = {};
  bool keepdim = false;
  /// The op's `dtype`, to which the tensors are cast first.
  std::optional<DType> dtype = {};
  /// A pointwise op's `reduction`: 0 none, 1 mean, 2 sum.
  int64_t reduction = 0;
};

/// The arguments that place a `window` op's windows. The defaults are for those that it lacks.
struct WindowArguments {
  static constexpr int64_t kNoPadding[] = {0};
  static constexpr int64_t kNoDilation[] = {1};

  size_t spatial_dims = 0;
  IntList kernel_size = {};
  IntList stride = {};
  IntList padding = kNoPadding;
  IntList dilation = kNoDilation;
  bool ceil_mode = false;
  bool count_include_pad = false;
};

OPSMITH_API Tensor call_pointwise(const Call& call, const Formula& formula,
                                  const FormulaArguments& arguments);

OPSMITH_API Tensor call_reduce(const Call& call, const Formula& formula,
                               const FormulaArguments& arguments);

OPSMITH_API Tensor call_window(const Call& call, const Formula& formula,
                               const FormulaArguments& arguments, const WindowArguments& window);

}  // namespace opsmith::detail
