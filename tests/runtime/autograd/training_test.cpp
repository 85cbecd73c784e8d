// Training from C++. tests/python/test_training.py has the rest.
#include "../checks.h"
#include "../server/heap.h"

namespace opsmith {
namespace {

TEST(Training, MemoryIsFlatOverAThousandSteps) {
  manual_seed(0);
  const Tensor images = randn({8, 2, 6, 6});
  const Tensor labels = randint(0, 4, {8});
  const std::vector<Tensor> weights{(randn({4, 2, 3, 3}) / 4).requires_grad_(),
                                    (randn({4, 16}) / 4).requires_grad_()};
  GradScaler scaler;
  // One region for all the steps, so that stale casts would pile up in it.
  const Autocast region{DType::Float16};
  const auto train = [&](int steps) {
    Tensor loss;
    for (int step = 0; step < steps; ++step) {
      const Tensor features = flatten(max_pool2d(relu(conv2d(images, weights[0])), 2), 1);
      loss = cross_entropy_loss(linear(features, weights[1]), labels);
      scaler.scale(loss).backward();
      const bool is_finite = scaler.unscale(weights);
      scaler.update();
      const NoGrad no_grad;
      for (const Tensor& weight : weights) {
        if (is_finite) sgd_step_(weight, weight.grad(), {}, /*lr=*/0.05);
        weight.set_grad({});
      }
    }
    return loss.item<float>();
  };

  const float early = train(100);
  const int64_t before = live_bytes();
  EXPECT_LT(train(1000), early / 4);
  // The smallest allocation, kept at each step, would exceed this.
  EXPECT_LT(live_bytes(), before + 16'000);
}

}  // namespace
}  // namespace opsmith
