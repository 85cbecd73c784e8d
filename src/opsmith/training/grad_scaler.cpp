// A selective build without gradients must not keep ops for this file's sake.
#define OPSMITH_FOR_GRADIENTS

#include <opsmith/ops.h>
#include <opsmith/training/grad_scaler.h>

#include <algorithm>
#include <limits>
#include <utility>

namespace opsmith {
namespace {

/// Between these, the scale and its reciprocal are both finite in float32.
constexpr double kLeastScale = std::numeric_limits<float>::min();
constexpr double kMostScale = std::numeric_limits<float>::max();

template <class T>
void require(bool holds, const char* name, const char* expected, T value) {
  if (!holds) throw ValueError("GradScaler: ", name, " must be ", expected, ", but is ", value);
}

}  // namespace

GradScaler::GradScaler(const GradScalerOptions& options) : options_(options) {
  const auto [init_scale, growth, backoff, interval] = options;
  require(growth > 1, "growth_factor", "over 1", growth);
  require(backoff > 0 && backoff < 1, "backoff_factor", "between 0 and 1", backoff);
  require(interval > 0, "growth_interval", "positive", interval);
  set_state({init_scale, 0});
}

void GradScaler::set_state(State state) {
  require(state.scale >= kLeastScale && state.scale <= kMostScale, "the scale",
          "positive and in the range of float32", state.scale);
  require(state.good_steps >= 0, "good_steps", "at least 0", state.good_steps);
  state_ = state;
}

Tensor GradScaler::scale(const Tensor& loss) const { return mul(loss, state_.scale); }

bool GradScaler::unscale(TensorList parameters) {
  std::vector<Tensor> flags;  // one for each device
  for (const Tensor& parameter : parameters) {
    const Tensor grad = parameter.grad();
    if (!grad.defined()) continue;
    auto flag = std::ranges::find(flags, grad.device(), &Tensor::device);
    if (flag == flags.end()) flag = flags.insert(flag, zeros({}, DType::Bool, grad.device()));
    unscale_(grad, state_.scale, *flag);
  }
  const bool found = std::ranges::any_of(flags, [](const Tensor& f) { return f.item<bool>(); });
  has_unscaled_ = true;
  has_overflowed_ |= found;
  return !found;
}

void GradScaler::update() {
  if (!std::exchange(has_unscaled_, false)) {
    throw Error("GradScaler: update needs a step whose gradients were unscaled");
  }
  if (std::exchange(has_overflowed_, false)) {
    state_ = {std::max(state_.scale * options_.backoff_factor, kLeastScale), 0};
  } else if (state_.good_steps >= options_.growth_interval - 1) {
    const double grown = state_.scale * options_.growth_factor;
    state_ = {grown <= kMostScale ? grown : state_.scale, 0};
  } else {
    ++state_.good_steps;
  }
}

}  // namespace opsmith
