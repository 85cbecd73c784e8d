// The dtypes of a formula call, by PyTorch's rules.
#pragma once

#include <opsmith/infer/formula_call.h>

namespace opsmith::detail {

struct FormulaTypes {
  DType common;   // in which the arguments meet
  DType compute;  // of the kernel's arithmetic
  DType result;
};

/// The type in which the values of a floating dtype are computed.
constexpr DType floating_compute_type(DType dtype) {
  return is_reduced_float(dtype) ? DType::Float32 : dtype;
}

/// Checks the dtypes of the arguments. `reductions` are those that the call runs.
FormulaTypes promote(const Call& call, const Formula& formula, const FormulaArguments& arguments,
                     List<Reduction> reductions);

/// The operands as a kernel must get them. A kernel loads straight into the compute type, so where
/// going by way of the common dtype would give other values, that step is made here.
class PromotedOperands {
 public:
  PromotedOperands(const Formula& formula, const FormulaArguments& arguments, FormulaTypes types);
  PromotedOperands(const PromotedOperands&) = delete;
  PromotedOperands& operator=(const PromotedOperands&) = delete;

  List<const Tensor*> tensors() const { return tensors_; }
  List<Scalar> scalars() const { return scalars_; }

 private:
  void cast_tensor(size_t index, DType dtype);
  void round_scalars(const Formula& formula, Role role, DType dtype);

  List<const Tensor*> tensors_;
  List<Scalar> scalars_;
  // These stay empty unless an operand is replaced.
  std::vector<Tensor> casts_;
  std::vector<const Tensor*> own_tensors_;
  std::vector<Scalar> own_scalars_;
};

}  // namespace opsmith::detail
