// Samples without features take no memory, so there may be more of them than there is room for
// their losses. These two ops let a loss judge only the first.
#include <opsmith/infer/checks.h>
#include <opsmith/infer/loss_reduction.h>
#include <opsmith/kernels.h>
#include <opsmith/ops.h>

#include <algorithm>

namespace opsmith::any_backend {
namespace {

bool has_features(const Tensor& samples) { return samples.size(-1) != 0; }

IntList batch_of(const Tensor& samples) {
  return samples.sizes().drop_last(samples.dim() == 0 ? 0 : 1);
}

}  // namespace

Tensor distinct_samples(const Tensor& self) {
  if (has_features(self)) return self;
  Dims sizes = self.sizes();
  for (int64_t& size : sizes) {
    size = std::min<int64_t>(size, 1);
  }
  return opsmith::view(self, sizes);
}

Tensor loss_of_all_samples(const Tensor& loss, const Tensor& first, const Tensor& second,
                           const Tensor& third, int64_t reduction) {
  if (has_features(first) && has_features(second) && has_features(third)) return loss;
  Dims all;
  Dims distinct;
  for (const Tensor& samples : {first, second, third}) {
    all = infer::broadcast_sizes("the batch", all, "the batch", batch_of(samples));
    distinct = infer::broadcast_sizes("the batch", distinct, "the batch",
                                      batch_of(any_backend::distinct_samples(samples)));
  }
  const LossReduction kind = loss_reduction(reduction);
  if (kind == LossReduction::Mean || all == distinct) return loss;
  if (kind == LossReduction::None) return opsmith::clone(opsmith::expand(loss, all));
  return loss * (checked_numel(all) / std::max<int64_t>(checked_numel(distinct), 1));
}

}  // namespace opsmith::any_backend
