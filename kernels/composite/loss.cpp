// cross_entropy_loss. All of its parts run in float32 or float64, so that it rounds once.
#include <opsmith/infer/checks.h>
#include <opsmith/infer/loss_reduction.h>
#include <opsmith/kernels.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {
namespace {

constexpr auto kUnreduced = static_cast<int64_t>(LossReduction::None);
constexpr auto kSummed = static_cast<int64_t>(LossReduction::Sum);

int64_t class_dim(const Tensor& self) { return self.dim() == 1 ? 0 : 1; }

Tensor log_probabilities(const Tensor& self, DType result) {
  return opsmith::log_softmax(self, class_dim(self), promote_types(result, DType::Float32));
}

/// Each sample's cross entropy with `target * scale`, plus `smoothing` spread over the classes.
Tensor cross_entropies(const Tensor& log_probs, const Tensor& target, OptionalTensor weight,
                       double scale, double smoothing) {
  const int64_t dim = class_dim(log_probs);
  const int64_t classes = log_probs.size(dim);
  Dims weight_sizes = Dims::filled(log_probs.dim() - dim, 1);
  weight_sizes[0] = classes;
  const Tensor weights = weight ? opsmith::view(*weight, weight_sizes)
                                : opsmith::ones({}, log_probs.dtype(), log_probs.device());
  const double base = smoothing / static_cast<double>(classes);
  return opsmith::_cross_entropy(log_probs, target, weights, scale, base, dim);
}

Tensor from_probabilities(const Tensor& self, const Tensor& target, OptionalTensor weight,
                          LossReduction reduction, int64_t ignore_index, double smoothing) {
  infer::check_min_rank("self", self, 1);
  infer::check_same_sizes("a floating target", target, "self", self);
  if (ignore_index >= 0) {
    throw ValueError("ignore_index must be negative with a floating target, but is ", ignore_index);
  }
  DType dtype = promote_types(self.dtype(), target.dtype());
  if (weight) {
    infer::check_sizes("weight", *weight, {self.size(class_dim(self))});
    infer::check_dtype("weight", *weight, kFloatingDTypes);
    dtype = promote_types(dtype, weight->dtype());
  }
  // Without classes there may be any number of samples, and their sum needs a loss for none.
  Dims sizes = self.sizes();
  if (self.numel() == 0 && reduction != LossReduction::None && self.dim() > 1) sizes[0] = 0;
  const Tensor log_probs = log_probabilities(self, dtype);
  const auto needed = [&](const Tensor& all) {
    return sizes == all.sizes() ? all : opsmith::view(all, sizes);
  };
  const Tensor losses = cross_entropies(needed(log_probs), needed(target.rename({})), weight,
                                        1 - smoothing, smoothing);
  if (reduction == LossReduction::None) return losses.to(dtype);
  if (reduction == LossReduction::Sum) return opsmith::sum(losses).to(dtype);
  // As in PyTorch, the mean is NaN without classes, as it is without samples.
  return (self.numel() == 0 ? opsmith::sum(losses) / 0.0 : opsmith::mean(losses)).to(dtype);
}

Tensor smoothed_nll_loss(const Tensor& log_probs, const Tensor& target, OptionalTensor weight,
                         LossReduction reduction, int64_t ignore_index, double smoothing) {
  const Tensor own = opsmith::_nll_loss_nd(log_probs, target, weight, kUnreduced, ignore_index);
  const Tensor zero = opsmith::zeros({}, log_probs.dtype(), log_probs.device());
  Tensor losses = cross_entropies(log_probs, zero, weight, 0, smoothing);
  if (smoothing < 1) losses = opsmith::add(losses, own, 1 - smoothing);
  const Tensor labels = opsmith::reshape(target.to(DType::Int64), own.sizes());
  losses = opsmith::masked_fill(losses, opsmith::eq(labels, ignore_index), 0);
  if (reduction == LossReduction::None) return losses;
  if (reduction == LossReduction::Sum) return opsmith::sum(losses);

  // Where every log-probability is -1, the summed loss is the weight of the samples that count.
  const Tensor minus_ones = opsmith::expand(opsmith::sub(zero, 1), log_probs.sizes());
  const Tensor total_weight =
      opsmith::_nll_loss_nd(minus_ones, target, weight, kSummed, ignore_index);
  return opsmith::div(opsmith::sum(losses), total_weight);
}

}  // namespace

std::tuple<Tensor, Tensor> softmax_nll(const Tensor& self, const Tensor& target,
                                       OptionalTensor weight, int64_t reduction,
                                       int64_t ignore_index) {
  const Tensor log_probs = log_probabilities(self, self.dtype());
  return {opsmith::_nll_loss_nd(log_probs, target, weight, reduction, ignore_index), log_probs};
}

Tensor cross_entropy_loss(const Tensor& self, const Tensor& target, OptionalTensor weight,
                          int64_t reduction, int64_t ignore_index, double label_smoothing) {
  const LossReduction kind = loss_reduction(reduction);
  if (is_floating(target.dtype())) {
    return from_probabilities(self, target, weight, kind, ignore_index, label_smoothing);
  }
  const DType dtype = infer::nll_loss_nd(self, target, weight, reduction).dtype;
  if (label_smoothing == 0) {
    return std::get<0>(opsmith::_softmax_nll(self, target, weight, reduction, ignore_index))
        .to(dtype);
  }
  const Tensor log_probs = log_probabilities(self, dtype);
  return smoothed_nll_loss(log_probs, target, weight, kind, ignore_index, label_smoothing)
      .to(dtype);
}

}  // namespace opsmith::any_backend
