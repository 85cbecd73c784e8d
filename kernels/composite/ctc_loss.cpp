// ctc_loss around `_ctc_losses`, whose float64 losses it reduces and rounds once.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/infer/loss_reduction.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/ctc_checks.h>
#include <opsmith/ops.h>

#include <limits>

namespace opsmith::any_backend {
namespace {

Tensor as_vector(const char* name, const Tensor& lengths, int64_t batch) {
  if (lengths.numel() != batch) {
    throw ValueError(name, " must have a length for each of the ", batch,
                     " sequences of log_probs, but has ", lengths.numel());
  }
  return opsmith::reshape(lengths.rename({}), {batch});
}

/// Lengths from the host are checked there, where the error need not wait for a device.
Tensor beside(const Tensor& measured, const Tensor& lengths,
              void (*check)(IntList lengths, const Tensor& measured)) {
  if (!lengths.device().is_cpu()) return lengths;
  check(lengths.to_vector<int64_t>(), measured);
  return lengths.to(measured.device());
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, int64_t blank, int64_t reduction,
                bool zero_infinity) {
  const LossReduction kind = loss_reduction(reduction);
  infer::check_rank("log_probs", log_probs, 2, 3);
  const bool is_batch = log_probs.dim() == 3;
  const Tensor batch = is_batch ? log_probs : opsmith::unsqueeze(log_probs, 1);
  Tensor frames = as_vector("input_lengths", input_lengths, batch.size(1));
  Tensor labels = as_vector("target_lengths", target_lengths, batch.size(1));
  const Tensor spelled = targets.device().is_cpu() ? targets.to(batch.device()) : targets;
  infer::ctc_losses(batch, spelled, frames, labels, blank);
  frames = beside(batch, frames, check_input_lengths);
  labels = beside(spelled, labels, check_target_lengths);

  const DType dtype = log_probs.dtype();
  const Tensor wide = batch.to(promote_types(dtype, DType::Float32));
  Tensor losses = opsmith::_ctc_losses(wide, spelled, frames, labels, blank);
  if (zero_infinity) {
    losses = opsmith::masked_fill(losses, losses == std::numeric_limits<double>::infinity(), 0);
  }
  if (kind == LossReduction::Mean) {
    return opsmith::mean(losses / opsmith::clamp(labels, 1)).to(dtype);
  }
  return (kind == LossReduction::None && is_batch ? losses : opsmith::sum(losses)).to(dtype);
}

Tensor ctc_loss_of_lists(const Tensor& log_probs, const Tensor& targets, IntList input_lengths,
                         IntList target_lengths, int64_t blank, int64_t reduction,
                         bool zero_infinity) {
  return any_backend::ctc_loss(log_probs, targets, tensor<int64_t>(input_lengths),
                               tensor<int64_t>(target_lengths), blank, reduction, zero_infinity);
}

}  // namespace opsmith::any_backend
