// A formula as the runtime sees it, and what a back end gets to run it.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::detail {

enum class Reduction : uint8_t { Sum, Mean, Prod, Max, Min };

enum class ResultRule : uint8_t {
  Promoted,  // the dtype in which the arguments meet
  Widened,   // the same, but int64 for every integer dtype: sums and products
  Bool,      // a comparison
  Int64,     // a count of comparisons
};

enum class Role : uint8_t {
  Value,        // takes part in promotion
  Condition,    // a bool tensor that only selects
  Tested,       // is only compared, so it bears on the compute type but not on the result's
  Coefficient,  // takes the dtype that the other arguments give
};

struct Operand {
  const char* name;
  Role role = Role::Value;
};

/// One variant of an entry's formula: what is left once each `a if test else b` has been decided.
struct Formula {
  uint8_t variant = 0;
  List<Operand> tensors = {};
  List<Operand> scalars = {};
  /// One for each output of the element loop. None in a pointwise formula.
  List<Reduction> reductions = {};
  /// The text of each `require` on elements. The kernel reports a failed one as bit `i`.
  List<const char*> requirements = {};
  ResultRule result = ResultRule::Promoted;
  bool floats = false;          // integers become float32
  bool tests_floats = false;    // a test needs floats even where the result is an integer
  bool divides = false;         // integer division can meet a zero
  bool wide_integers = false;   // integers compute in int64 whatever their dtype
  bool needs_integers = false;  // it works on bits, so it has no loops for floats
  bool needs_elements = false;  // a reduction has no value for an empty input
};

struct FormulaWindows;  // see kernels/common/formula_windows.h

/// A checked call. The output is not empty, though an input of a reduction may be.
struct FormulaCall {
  const Formula& formula;
  /// Float32, Float64, Int32 or Int64; never Int32 in a reduction. Inputs are converted to it as
  /// they are loaded, whatever their dtypes.
  DType compute;
  /// What the inputs broadcast to.
  IntList sizes;
  List<const Tensor*> inputs;
  List<Scalar> scalars;
  /// Pointwise: of `sizes`, with any strides and dtype; it overlaps an input only as an exact
  /// alias. Reduction: contiguous, with the kept dimensions in order; it overlaps nothing.
  /// Windows: contiguous or channels-last; it overlaps nothing.
  const Tensor& output;
  /// Empty for a pointwise call. A pointwise formula with a `reduction` argument may have one.
  List<Reduction> reductions = {};
  /// Bit `i` is set if dimension `i` of `sizes` is reduced.
  uint32_t reduced_dims = 0;
  /// Every input is contiguous and of `sizes`, and the output is contiguous.
  bool flat = false;
  /// Only for a pointwise program with several outputs, as a gradient's may be. Those that are not
  /// wanted are null. The others, of which `output` is one, are new and packed alike, and have the
  /// compute type or a 16-bit one that it stands for.
  List<const Tensor*> outputs = {};
  /// What the reductions of a `window` formula cover, in place of `reduced_dims`.
  const FormulaWindows* windows = nullptr;
};

/// Returns the bits of the requirements that failed, and bit 31 for an integer division by zero.
using FormulaKernel = uint32_t (*)(const FormulaCall&);

}  // namespace opsmith::detail
