// Refuses bad scales, before a kernel writes anything.
#pragma once

#include <opsmith/kernels/common/quantization.h>

namespace opsmith::cpu {

inline void check_scale(const char* name, const Tensor& scale) {
  const ChannelValues<float> values(scale);
  for (int64_t channel = 0; channel < scale.numel(); ++channel) {
    if (!is_valid_scale(values[channel])) throw_bad_scale(name, values[channel]);
  }
}

}  // namespace opsmith::cpu
