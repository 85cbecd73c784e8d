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

OPSMITH_API Tensor call_pointwise(const Call& call, const Formula& formula,
                                  const FormulaArguments& arguments);

OPSMITH_API Tensor call_reduce(const Call& call, const Formula& formula,
                               const FormulaArguments& arguments);

}  // namespace opsmith::detail
