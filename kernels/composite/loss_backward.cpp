// The gradients of the losses whose targets are class indices.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/infer/loss_reduction.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/composite/widened.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {
namespace {

Tensor weights_of(const Tensor& weight, const Tensor& labels) {
  return opsmith::view(opsmith::index_select(widened(weight), 0, opsmith::flatten(labels)),
                       labels.sizes());
}

/// The scores of a margin loss, with a row for each sample.
Tensor as_rows(const Tensor& self) { return opsmith::reshape(self, {-1, self.size(-1)}); }

/// The gradient of each term of a margin loss, as a column.
Tensor term_gradients(const Tensor& grad, const Tensor& rows, int64_t reduction) {
  const bool is_mean = loss_reduction(reduction) == LossReduction::Mean;
  return opsmith::reshape(widened(grad), {grad.numel(), 1}) /
         (is_mean ? rows.numel() : rows.size(1));
}

/// The label of each sample, and the gradient of that label's log-probability. Both have a size of
/// 1 in the dimension of the classes.
struct LabelSlopes {
  int64_t class_dim;
  Tensor labels;
  Tensor slopes;
};

LabelSlopes label_slopes(const Tensor& grad, IntList size, const Tensor& target,
                         OptionalTensor weight, int64_t reduction, int64_t ignore_index) {
  const Tensor outline = allocate(size, grad.dtype(), kMeta);
  infer::check_sizes("grad", grad, infer::nll_loss_nd(outline, target, weight, reduction).sizes);
  const int64_t class_dim = size.size() == 1 ? 0 : 1;
  Dims samples = size;
  samples[class_dim] = 1;
  const Tensor given = opsmith::reshape(target.to(DType::Int64), samples);
  const Tensor counts = given != ignore_index;
  const Tensor labels = opsmith::where(counts, given, 0);
  const Tensor weights = weight && weight->numel() > 0
                             ? opsmith::where(counts, weights_of(*weight, labels), 0)
                             : counts.to(promote_types(grad.dtype(), DType::Float32));
  Tensor slopes = weights * -(grad.dim() == 0 ? grad : opsmith::reshape(grad, samples));
  if (loss_reduction(reduction) == LossReduction::Mean) slopes = slopes / opsmith::sum(weights);
  return {class_dim, labels, opsmith::where(counts, slopes, 0)};
}

}  // namespace

Tensor nll_loss_backward(const Tensor& grad, IntList size, const Tensor& target,
                         OptionalTensor weight, int64_t reduction, int64_t ignore_index) {
  const auto [class_dim, labels, slopes] =
      label_slopes(grad, size, target, weight, reduction, ignore_index);
  if (size[class_dim] == 0) return opsmith::zeros(size, grad.dtype(), grad.device());
  return gather_backward(slopes.to(grad.dtype()), size, class_dim, labels);
}

Tensor softmax_nll_backward(const Tensor& grad, const Tensor& log_probs, const Tensor& target,
                            OptionalTensor weight, int64_t reduction, int64_t ignore_index) {
  const auto [class_dim, labels, slopes] =
      label_slopes(grad, log_probs.sizes(), target, weight, reduction, ignore_index);
  if (log_probs.numel() == 0) return opsmith::zeros_like(log_probs);
  // A formula that compares int64s is computed in float64, which most class numbers do not need.
  Dims along = Dims::filled(log_probs.dim() - class_dim, 1);
  along[0] = log_probs.size(class_dim);
  const DType dtype = along[0] <= 1 << 24 ? DType::Float32 : DType::Float64;
  const Tensor classes = opsmith::view(opsmith::arange(along[0], dtype, grad.device()), along);
  return opsmith::_logit_slopes(log_probs, classes, labels.to(dtype), slopes);
}

Tensor multi_margin_loss_backward(const Tensor& grad, const Tensor& self, const Tensor& target,
                                  Scalar p, Scalar margin, OptionalTensor weight,
                                  int64_t reduction) {
  infer::check_sizes("grad", grad,
                     infer::multi_margin_loss(self, target, p, weight, reduction).sizes);
  if (self.numel() == 0) return opsmith::zeros_like(self);
  // The forward finds its hinges in float64, and the two must agree on which are active.
  const Tensor rows = as_rows(self).to(DType::Float64);
  const Tensor labels = opsmith::reshape(target, {rows.size(0), 1});
  const Tensor is_label = opsmith::arange(rows.size(1), DType::Int64, self.device()) == labels;
  const Tensor excess = rows - opsmith::gather(rows, 1, labels) + margin;
  const Tensor slopes = opsmith::where(is_label | opsmith::logical_not(excess > 0), 0,
                                       p.to<double>() == 2 ? excess * 2 : opsmith::sign(excess));
  Tensor factors = term_gradients(grad, rows, reduction);
  if (weight) factors = factors * weights_of(*weight, labels);
  return opsmith::reshape(
      opsmith::where(is_label, -opsmith::sum(slopes, {1}, true), slopes) * factors, self.sizes());
}

Tensor multilabel_margin_loss_backward(const Tensor& grad, const Tensor& self, const Tensor& target,
                                       int64_t reduction) {
  infer::check_sizes("grad", grad, infer::multilabel_margin_loss(self, target, reduction).sizes);
  if (self.numel() == 0) return opsmith::zeros_like(self);
  const Tensor rows = as_rows(self).to(DType::Float64);
  const Tensor labels = opsmith::reshape(target, rows.sizes());
  const Tensor is_listed = opsmith::cumsum(labels < 0, 1) == 0;
  const Tensor times_listed = gather_backward(is_listed.to(DType::Float64), rows.sizes(), 1,
                                              opsmith::where(is_listed, labels, 0));
  const Tensor is_rival = (times_listed == 0).to(DType::Float64);

  // Labels run along dimension 1, and their rivals along 2.
  const auto count_pairs = [&](const Tensor& counts, int64_t dim) {
    return opsmith::_count_close_rivals(opsmith::unsqueeze(rows, 2), opsmith::unsqueeze(rows, 1),
                                        opsmith::unsqueeze(counts, 3 - dim), {dim});
  };
  const Tensor slopes =
      is_rival * count_pairs(times_listed, 1) - times_listed * count_pairs(is_rival, 2);
  return opsmith::reshape(slopes * term_gradients(grad, rows, reduction), self.sizes());
}

}  // namespace opsmith::any_backend
