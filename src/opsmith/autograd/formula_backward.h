// What the generated backward function of a formula works with.
#pragma once

#include <opsmith/autograd/backward.h>
#include <opsmith/infer/formula_call.h>

namespace opsmith::detail {

/// Its tensors broadcast to the elements of the forward call. For a window formula, `grad`, the
/// result and the totals have a value for each window instead, until `share_out` has passed them
/// on.
class OPSMITH_API FormulaBackward {
 public:
  /// `options` has the forward call's `dim`, `keepdim` and `reduction`.
  FormulaBackward(Backward& backward, const FormulaArguments& options);
  FormulaBackward(Backward& backward, const WindowArguments& window);

  const Tensor& grad() const { return grad_; }
  const Tensor& result() const { return result_; }

  /// An element's weight in a mean, or in a loss that is reduced.
  double share() const { return share_; }

  /// The forward's reduction of `elements` again, and its derivative by each of them.
  Tensor total(Reduction reduction, const Tensor& elements) const;
  Tensor partials(Reduction reduction, const Tensor& elements) const;

  /// Runs a program of the op's kernel, and returns its `count` outputs.
  std::vector<Tensor> evaluate(const Formula& program, const FormulaArguments& operands,
                               size_t count) const;

  /// The same for a program with a value for each window.
  std::vector<Tensor> evaluate_windows(const Formula& program, const FormulaArguments& operands,
                                       size_t count) const;

  /// The gradients of a reduction's elements, given those of its totals. A maximum needs
  /// `elements`.
  Tensor share_out(Reduction reduction, const Tensor& gradient, const Tensor& elements = {}) const;

  /// Runs a program whose outputs are the gradients of `arguments`, if any of those is needed.
  void give_outputs(List<uint8_t> arguments, const Formula& program,
                    const FormulaArguments& operands);

  /// The two kinds of gradient that need no program: `grad` times a number, and times a tensor.
  void give_multiple(size_t argument, double factor);
  void give_product(size_t argument, const Tensor& factor);

 private:
  Tensor with_reduced_dims(const Tensor& reduced) const;
  Tensor spread(const Tensor& elements) const;
  DType compute_type(const Formula& program, List<const Tensor*> inputs) const;
  std::vector<Tensor> run(const Formula& program, const FormulaArguments& operands, IntList sizes,
                          size_t count, uint32_t wanted, std::optional<DType> preferred) const;

  Backward& backward_;
  Dims sizes_;
  Dims reduced_dims_;
  std::optional<WindowArguments> window_;
  double share_ = 1;
  Tensor grad_;
  Tensor result_;
};

}  // namespace opsmith::detail
