// The numbers that an optimiser's step applies to every element, in the type that it computes in.
#pragma once

#include <cmath>
#include <cstdint>

namespace opsmith::inline kernel_detail {

template <class T>
struct SgdFactors {
  SgdFactors(double rate, double kept, double decay, bool looks_ahead)
      : lr(static_cast<T>(rate)),
        momentum(static_cast<T>(kept)),
        weight_decay(static_cast<T>(decay)),
        nesterov(looks_ahead) {}

  T lr;
  T momentum;
  T weight_decay;
  bool nesterov;
};

template <class T>
struct AdamwFactors {
  AdamwFactors(int64_t step, double lr, double beta1, double beta2, double epsilon, double decay)
      : kept_weight(static_cast<T>(1 - lr * decay)),
        new_mean(static_cast<T>(1 - beta1)),
        kept_square(static_cast<T>(beta2)),
        new_square(static_cast<T>(1 - beta2)),
        step_size(static_cast<T>(lr / (1 - std::pow(beta1, step)))),
        root_correction(static_cast<T>(1 / std::sqrt(1 - std::pow(beta2, step)))),
        eps(static_cast<T>(epsilon)) {}

  T kept_weight;
  T new_mean;
  T kept_square;
  T new_square;
  // These two make up for the zeros that the averages start from.
  T step_size;
  T root_correction;
  T eps;
};

}  // namespace opsmith::inline kernel_detail
