// The gradients of attention, from batched products and the softmax kernels. The weights are
// computed again in float32 or float64, for a bounded number of queries at a time.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/attention_scale.h>
#include <opsmith/kernels/composite/attention.h>
#include <opsmith/ops.h>

#include <algorithm>

namespace opsmith::cuda {
namespace {

/// 64 MiB of float32 scores, of which a few sets are alive at once.
constexpr int64_t kMostScores = 1 << 24;

/// With fewer, the products would wait for memory.
constexpr int64_t kLeastQueries = 64;

}  // namespace

void attention_backward(const Tensor& of_query, const Tensor& of_key, const Tensor& of_value,
                        const Tensor& of_mask, const Tensor& grad, const Tensor& query,
                        const Tensor& key, const Tensor& value, OptionalTensor attn_mask,
                        bool is_causal, std::optional<double> scale, bool enable_gqa) {
  using namespace attention_detail;
  if (grad.numel() == 0 || key.size(-2) == 0) {
    for (const Tensor& result : {of_query, of_key, of_value, of_mask}) {
      fill(result, 0);
    }
    return;
  }
  const double factor = attention_scale(query, scale);
  const Tensor keys = served(key, query, enable_gqa);
  const Tensor values = served(value, query, enable_gqa);
  const Tensor queries = opsmith::expand(served(query, query, false), of_query.sizes());
  const Tensor grads = served(grad, query, false);
  Dims scores = grad.sizes();
  scores.back() = key.size(-2);
  const Tensor mask = attn_mask ? opsmith::expand(*attn_mask, scores) : Tensor();

  const int64_t count = query.size(-2);
  const int64_t step = std::max(kMostScores / (checked_numel(scores) / count), kLeastQueries);
  Tensor key_totals;
  Tensor value_totals;
  for (int64_t first = 0; first < count; first += step) {
    const auto rows = [&](const Tensor& tensor) {
      return tensor.defined() ? opsmith::slice(tensor, -2, first, first + step) : tensor;
    };
    const auto add_product = [&](Tensor& totals, const Tensor& by_query, const Tensor& whole) {
      const Tensor part = opsmith::matmul(opsmith::transpose(by_query, -1, -2), rows(whole));
      totals = first == 0 ? part : opsmith::add_(totals, part);
    };
    const Tensor own = weights(rows(queries), keys, rows(mask), is_causal, first, factor);
    const Tensor slopes = opsmith::_softmax_backward(
        opsmith::matmul(rows(grads), opsmith::transpose(values, -1, -2)), own, -1, false);
    add_product(value_totals, own, grads);
    add_product(key_totals, slopes, queries);
    opsmith::mul_out(rows(of_query), opsmith::matmul(slopes, keys), factor);
    if (of_mask.numel() > 0) rows(of_mask).copy_(slopes);
  }
  opsmith::mul_out(of_key, key_totals, factor);
  of_value.copy_(value_totals);
}

}  // namespace opsmith::cuda
