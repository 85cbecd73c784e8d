// What only C++ can show of the engine. tests/python/test_autograd.py has the rest.
#include "../checks.h"

namespace opsmith {
namespace {

constexpr int kLongChain = 1'000'000;

Tensor long_chain(const Tensor& start) {
  Tensor link = start;
  for (int i = 0; i < kLongChain; ++i) {
    link = add(link, 1);
  }
  return link;
}

TEST(Autograd, RunsAndFreesAMillionOpsWithoutRecursion) {
  const Tensor x = zeros({}).requires_grad_();
  long_chain(x).backward();
  EXPECT_EQ(x.grad().item<float>(), 1);
}

TEST(Autograd, VisitsASharedNodeOnce) {
  const Tensor x = ones({}, DType::Float64).requires_grad_();
  Tensor y = x;
  for (int i = 0; i < 100; ++i) {
    y = y + y;
  }
  y.backward();
  EXPECT_EQ(x.grad().item<double>(), 0x1p100);
}

TEST(Autograd, NoGradLeavesTheShortPathOpen) {
  const Tensor x = counting({2}).requires_grad_();
  const NoGrad no_grad;
  EXPECT_FALSE(detail::needs_layers({}, x * 2, x.detach()));
}

TEST(Autograd, SeesAWriteThroughMutableData) {
  const Tensor x = counting({2}).requires_grad_();
  const Tensor y = sum(sin(x));
  x.mutable_data<float>()[0] = 0;
  EXPECT_ERROR(Error, y.backward(),
               "backward through sin: its gradient needs self (float32[2]), which has been changed "
               "in place since; change a clone");
}

TEST(Autograd, ADetachedTensorOutlivesItsSource) {
  const Tensor small = counting({3}).detach();
  const Tensor large = select(counting({2, 2000}).detach(), 0, 1).detach();
  EXPECT_EQ(values(small), (Numbers{1, 2, 3}));
  EXPECT_EQ(values(large).back(), 4000);
  EXPECT_FALSE(large.is_view());
}

TEST(Autograd, AnObserverMayReadAGradWhileItIsAddedTo) {
  struct Reader : Observer {
    void after(const ObservedCall& /*call*/) override { seen = values(leaf.grad()); }
    Tensor leaf = counting({2}).requires_grad_();
    Numbers seen;
  } reader;
  reader.leaf.set_grad(counting({2}));
  const ObserverScope scope(reader);
  sum(reader.leaf).backward();
  EXPECT_EQ(reader.seen, (Numbers{2, 3}));
}

TEST(Autograd, ARegionThatEndsWithinBackwardLeavesAutocastOffThere) {
  struct Opener : Observer {
    void before_backward(const ObservedBackward& /*step*/) override {
      Autocast(DType::Float16, /*enabled=*/false).end();
      EXPECT_FALSE(is_autocast_enabled());
    }
  } opener;
  const Tensor x = ones({1, 1}).requires_grad_();
  const Tensor loss = sum(mm(x, full({1, 1}, 257.0)));  // which bfloat16 cannot hold
  const Autocast region{DType::BFloat16};
  const ObserverScope scope(opener);
  loss.backward();
  EXPECT_EQ(values(x.grad()), Numbers{257});
  EXPECT_TRUE(is_autocast_enabled());
}

TEST(Autograd, VjpPullsGradientsBack) {
  const Vjp product = vjp([](TensorList x) { return std::vector{x[0] * x[1]}; },
                          {counting({2}), counting({2}) * 3});
  EXPECT_EQ(values(product.results()[0]), (Numbers{3, 12}));
  const std::vector<Tensor> gradients = product.pull_back({ones({2})});
  EXPECT_EQ(values(gradients[0]), (Numbers{3, 6}));
  EXPECT_EQ(values(gradients[1]), (Numbers{1, 2}));
}

}  // namespace
}  // namespace opsmith
