// Shape rules of the losses whose targets are class indices. Kernels check the indices themselves.
#include <opsmith/infer/checks.h>
#include <opsmith/infer/loss_reduction.h>
#include <opsmith/infer/rules/parameter.h>
#include <opsmith/kernels.h>

namespace opsmith::infer {
namespace {

TensorSpec spec_of_losses(IntList sample_sizes, const Tensor& self, int64_t reduction) {
  const bool reduces = loss_reduction(reduction) != LossReduction::None;
  return {reduces ? IntList{} : sample_sizes, self.dtype()};
}

void check_class_weight(OptionalTensor weight, int64_t classes, const Tensor& self) {
  if (!weight) return;
  check_sizes("weight", *weight, {classes});
  check_parameter_dtype("weight", *weight, "self", self);
}

/// As in PyTorch, a 0-d target and one of sizes [1] stand for each other where `lenient`.
void check_target_sizes(const Tensor& target, IntList sizes, const Tensor& self, bool lenient) {
  if (target.sizes() == sizes) return;
  if (lenient && target.dim() <= 1 && target.numel() == checked_numel(sizes)) return;
  throw ValueError("target must have sizes ", sizes, " to go with self ", self.sizes(),
                   ", but has ", target.sizes());
}

void check_margin_operands(const Tensor& self, const Tensor& target) {
  check_rank("self", self, 0, 2);
  if (self.size(-1) == 0) {
    throw ValueError("self must have at least one class, but has sizes ", self.sizes());
  }
  check_dtype("target", target, {DType::Int64});
}

}  // namespace

TensorSpec nll_loss_nd(const Tensor& self, const Tensor& target, OptionalTensor weight,
                       int64_t reduction) {
  check_min_rank("self", self, 1);
  const int64_t class_dim = self.dim() == 1 ? 0 : 1;
  Dims sample_sizes = self.sizes();
  sample_sizes.erase(class_dim);
  check_dtype("target", target, {DType::UInt8, DType::Int64});
  check_target_sizes(target, sample_sizes, self, /*lenient=*/self.dim() == 1);
  check_class_weight(weight, self.size(class_dim), self);
  return spec_of_losses(sample_sizes, self, reduction);
}

TensorSpec nll_loss(const Tensor& self, const Tensor& target, OptionalTensor weight,
                    int64_t reduction) {
  check_rank("self", self, 1, 2);
  return nll_loss_nd(self, target, weight, reduction);
}

TensorSpec nll_loss2d(const Tensor& self, const Tensor& target, OptionalTensor weight,
                      int64_t reduction) {
  check_rank("self", self, 4);
  return nll_loss_nd(self, target, weight, reduction);
}

TensorSpec multi_margin_loss(const Tensor& self, const Tensor& target, Scalar p,
                             OptionalTensor weight, int64_t reduction) {
  if (p.to<double>() != 1 && p.to<double>() != 2) throw ValueError("p must be 1 or 2, but is ", p);
  check_margin_operands(self, target);
  check_target_sizes(target, self.sizes().first(self.dim() == 2 ? 1 : 0), self, /*lenient=*/true);
  check_class_weight(weight, self.size(-1), self);
  return spec_of_losses(target.sizes(), self, reduction);
}

TensorSpec multilabel_margin_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  check_margin_operands(self, target);
  check_target_sizes(target, self.sizes(), self, /*lenient=*/self.dim() < 2);
  return spec_of_losses(self.sizes().first(self.dim() == 2 ? 1 : 0), self, reduction);
}

}  // namespace opsmith::infer
