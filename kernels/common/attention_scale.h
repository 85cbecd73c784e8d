// What attention multiplies its scores by.
#pragma once

#include <opsmith/core/tensor.h>

#include <cmath>
#include <optional>

namespace opsmith::inline kernel_detail {

inline double attention_scale(const Tensor& query, std::optional<double> scale) {
  return scale.value_or(query.size(-1) == 0 ? 1 : 1 / std::sqrt(query.size(-1)));
}

}  // namespace opsmith::inline kernel_detail
