#include <opsmith/kernels.h>
#include <opsmith/kernels/common/attention_scale.h>
#include <opsmith/kernels/composite/attention.h>
#include <opsmith/ops.h>

#include <limits>

namespace opsmith::attention_detail {

Tensor served(const Tensor& tensor, const Tensor& query, bool is_grouped) {
  Tensor wide = tensor.rename({}).to(promote_types(tensor.dtype(), DType::Float32));
  if (!is_grouped || tensor.size(-3) == query.size(-3)) return wide;
  return repeat_interleave(wide, query.size(-3) / tensor.size(-3), -3);
}

Tensor weights(const Tensor& query, const Tensor& key, OptionalTensor mask, bool is_causal,
               int64_t first_query, double scale) {
  constexpr double kHidden = -std::numeric_limits<double>::infinity();
  Tensor scores = matmul(query * scale, transpose(key, -1, -2));
  if (is_causal) {
    const Tensor all_seen = ones(scores.sizes().last(2), DType::Bool, scores.device());
    scores = where(tril(all_seen, first_query), scores, kHidden);
  }
  if (mask) {
    const Tensor given = mask->rename({});
    scores = given.dtype() == DType::Bool ? where(given, scores, kHidden) : scores + given;
  }
  const Tensor sees_nothing = all(scores == kHidden, -1, true);
  return where(sees_nothing, 0, softmax(where(sees_nothing, 0, scores), -1));
}

}  // namespace opsmith::attention_detail

namespace opsmith::any_backend {

Tensor attention_with_dropout(const Tensor& query, const Tensor& key, const Tensor& value,
                              OptionalTensor attn_mask, double dropout_p, bool is_causal,
                              std::optional<double> scale, bool enable_gqa) {
  using namespace attention_detail;
  if (!(dropout_p >= 0 && dropout_p <= 1)) {
    throw ValueError("dropout_p must be from 0 to 1, but is ", dropout_p);
  }
  Dims drawn = infer::attention(query, key, value, attn_mask, is_causal, enable_gqa).sizes;
  // With nothing to drop, the other sizes may be too large for the weights to be written out.
  if (checked_numel(drawn) == 0 || key.size(-2) == 0) {
    return opsmith::_attention(query, key, value, attn_mask, is_causal, scale, enable_gqa);
  }
  // The fused kernels start a block of four random words for each query, so a seed drops the same.
  const int64_t keys = key.size(-2);
  drawn.back() = checked_numel({keys / 4 + (keys % 4 != 0 ? 1 : 0), 4});
  const Tensor draws = opsmith::slice(opsmith::rand(drawn, {}, query.device()), -1, 0, keys);

  const Tensor whole = weights(served(query, query, false), served(key, query, enable_gqa),
                               attn_mask, is_causal, 0, attention_scale(query, scale));
  const Tensor kept =
      opsmith::_dropout(whole, draws >= dropout_p, dropout_p < 1 ? 1 / (1 - dropout_p) : 0);
  return opsmith::matmul(kept, served(value, query, enable_gqa)).to(query.dtype());
}

}  // namespace opsmith::any_backend
