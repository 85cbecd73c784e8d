#include <opsmith/core/dlpack.h>

#include <thread>

#include "checks.h"

namespace opsmith {
namespace {

class WeightCache : public testing::Test {
 protected:
  /// The values of `matrix` as `mm` gets them.
  Numbers as_seen(const Tensor& matrix) const { return values(mm(identity_, matrix)); }
  int64_t hits() const { return region.report().count(CastMethod::Cached); }

  const Tensor weight = counting({2, 2}).mark_weight();
  Autocast region{DType::BFloat16};

 private:
  Tensor identity_ = tensor<float>({1, 0, 0, 1}, {2, 2});
};

TEST_F(WeightCache, IsHitByAMarkedWeight) {
  as_seen(weight);
  EXPECT_EQ(hits(), 0);
  EXPECT_EQ(as_seen(weight), (Numbers{1, 2, 3, 4}));
  EXPECT_EQ(hits(), 1);
}

TEST_F(WeightCache, IsNotHitByOtherTensors) {
  const Tensor activation = counting({2, 2});
  as_seen(activation);
  as_seen(activation);
  EXPECT_EQ(hits(), 0);
}

TEST_F(WeightCache, SeesEveryKindOfWrite) {
  as_seen(weight);
  mul_(weight, 2);
  EXPECT_EQ(as_seen(weight), (Numbers{2, 4, 6, 8}));
  neg_(select(weight, 0, 0));
  EXPECT_EQ(as_seen(weight), (Numbers{-2, -4, 6, 8}));
  mm_out(weight, counting({2, 1}), counting({1, 2}));
  EXPECT_EQ(as_seen(weight), (Numbers{1, 2, 2, 4}));
  weight.copy_(counting({2}));
  EXPECT_EQ(as_seen(weight), (Numbers{1, 2, 1, 2}));
  weight.mutable_data<float>()[0] = 5;
  EXPECT_EQ(as_seen(weight), (Numbers{5, 2, 1, 2}));
  std::thread([&] { add_(weight, 1); }).join();
  EXPECT_EQ(as_seen(weight), (Numbers{6, 3, 2, 3}));
  EXPECT_EQ(hits(), 0);
  as_seen(weight);
  EXPECT_EQ(hits(), 1);
}

TEST_F(WeightCache, TellsViewsApartByTheirGeometry) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(as_seen(weight), (Numbers{1, 2, 3, 4}));
    EXPECT_EQ(as_seen(transpose(weight, 0, 1)), (Numbers{1, 3, 2, 4}));
    EXPECT_EQ(as_seen(slice(weight, 1, 0, 1)), (Numbers{1, 3}));
    EXPECT_EQ(as_seen(slice(weight, 1, 1, 2)), (Numbers{2, 4}));
    EXPECT_EQ(hits(), 4 * round);
  }
}

TEST_F(WeightCache, TellsViewsApartByTheirNames) {
  region.set_policy("neg", Policy::Fp16);
  neg(weight);
  EXPECT_EQ(to_string(neg(weight.rename({"N", "C"})).names()), "[N, C]");
}

TEST_F(WeightCache, IsSharedWithInnerRegionsForEachLowType) {
  as_seen(weight);
  {
    const Autocast inner{DType::Float16};
    EXPECT_EQ(mm(weight, weight).dtype(), DType::Float16);
    EXPECT_EQ(hits(), 1);
  }
  as_seen(weight);
  EXPECT_EQ(hits(), 2);
}

TEST_F(WeightCache, EndsWithTheOutermostRegion) {
  as_seen(weight);
  region.end();
  EXPECT_EQ(weight.impl().references, 1U);
  const Autocast next{DType::BFloat16};
  as_seen(weight);
  EXPECT_EQ(next.report().count(CastMethod::Cached), 0);
}

TEST_F(WeightCache, LeavesOutMemoryThatTheCallerOwns) {
  float memory[] = {1, 2};
  const Tensor borrowed = from_blob(memory, {2, 1}, DType::Float32).mark_weight();
  as_seen(borrowed);
  memory[0] = 7;
  EXPECT_EQ(as_seen(borrowed), (Numbers{7, 2}));
}

TEST_F(WeightCache, SeesWritesThroughDLPack) {
  as_seen(weight);
  neg_(from_dlpack(to_dlpack(weight)));
  EXPECT_EQ(as_seen(weight), (Numbers{-1, -2, -3, -4}));

  const Tensor shared = from_dlpack(to_dlpack(weight));
  as_seen(weight);
  neg_(shared);
  EXPECT_EQ(as_seen(weight), (Numbers{1, 2, 3, 4}));
}

TEST_F(WeightCache, DropsACastThatWasWritten) {
  struct CastCatcher : Observer {
    void after(const ObservedCall& call) override {
      if (qualified_name(call.op) == "to.dtype") cast = call.results[0].as<Tensor>();
    }
    Tensor cast;
  } catcher;
  {
    const ObserverScope scope(catcher);
    mm(weight, weight);
  }
  mul_(catcher.cast, 0);
  EXPECT_EQ(as_seen(weight), (Numbers{1, 2, 3, 4}));
}

TEST_F(WeightCache, NeverGivesOneCastToTwoViews) {
  region.set_policy("view", Policy::Fp16);
  const Tensor first = view(weight, {4});
  mul_(view(weight, {4}), 0);
  EXPECT_EQ(values(first), (Numbers{1, 2, 3, 4}));
}

TEST_F(WeightCache, LetsGoOfAWeightThatHasDied) {
  const size_t limit = cpu_cache_limit();
  set_cpu_cache_limit(0);
  set_cpu_cache_limit(limit);
  constexpr int64_t kColumns = 1 << 16;
  Tensor large = zeros({2, kColumns}).mark_weight();
  as_seen(large);
  const size_t freed_before = cpu_cached_bytes();
  large = Tensor();
  as_seen(weight);
  EXPECT_EQ(cpu_cached_bytes() - freed_before, 2 * kColumns * (sizeof(float) + sizeof(BFloat16)));
}

}  // namespace
}  // namespace opsmith
