#include <thread>

#include "checks.h"

namespace opsmith {
namespace {

/// The dtype of a float32 product, which shows the region that applies.
DType product_dtype() { return mm(counting({2, 2}), counting({2, 2})).dtype(); }

TEST(Region, NestsAndRestoresTheOuterOne) {
  {
    const Autocast outer{DType::BFloat16};
    {
      const Autocast off{DType::BFloat16, false};
      EXPECT_EQ(product_dtype(), DType::Float32);
      EXPECT_FALSE(is_autocast_enabled());
      const Autocast inner{DType::Float16};
      EXPECT_EQ(product_dtype(), DType::Float16);
    }
    EXPECT_EQ(product_dtype(), DType::BFloat16);
    EXPECT_EQ(autocast_dtype(), DType::BFloat16);
  }
  EXPECT_EQ(product_dtype(), DType::Float32);
  EXPECT_EQ(detail::active_layers, 0U);
}

TEST(Region, SurvivesExceptions) {
  const Autocast outer{DType::BFloat16};
  const auto fail = [] { mm(counting({2, 2}), counting({3, 3})); };
  EXPECT_THROW(fail(), ValueError);
  EXPECT_EQ(product_dtype(), DType::BFloat16);
  const auto fail_inside = [&] {
    const Autocast inner{DType::Float16};
    fail();
  };
  EXPECT_THROW(fail_inside(), ValueError);
  EXPECT_EQ(product_dtype(), DType::BFloat16);
}

TEST(Region, BelongsToItsThread) {
  const Autocast region{DType::BFloat16};
  std::thread([] {
    EXPECT_EQ(product_dtype(), DType::Float32);
    const Autocast own{DType::Float16};
    EXPECT_EQ(product_dtype(), DType::Float16);
  }).join();
  EXPECT_EQ(to_string(region.report()), "no casts");
  EXPECT_EQ(product_dtype(), DType::BFloat16);
}

TEST(Region, NeedsALowTypeOf16Bits) {
  EXPECT_ERROR(ValueError, Autocast(DType::Float32),
               "autocast: the low type must be float16 or bfloat16, but is float32");
  EXPECT_FALSE(is_autocast_enabled());
}

TEST(Region, MayEndBeforeAnInnerOne) {
  Autocast outer{DType::BFloat16};
  Autocast inner{DType::Float16};
  outer.end();
  EXPECT_EQ(product_dtype(), DType::Float16);
  inner.end();
  EXPECT_EQ(product_dtype(), DType::Float32);
  EXPECT_EQ(to_string(outer.report()), "no casts");
}

TEST(Region, MayBeEndedByAnotherThread) {
  Autocast outer{DType::BFloat16};
  Autocast off{DType::BFloat16, false};
  std::thread([&] { off.end(); }).join();
  EXPECT_EQ(product_dtype(), DType::BFloat16);
  std::thread([&] { outer.end(); }).join();
  EXPECT_EQ(product_dtype(), DType::Float32);
  EXPECT_EQ(detail::active_layers, 0U);
}

TEST(Region, MayOutliveItsThread) {
  std::optional<Autocast> region;
  std::thread([&] {
    region.emplace(DType::Float16);
    product_dtype();
  }).join();
  EXPECT_EQ(region->report().count(CastMethod::Copied), 2);
  EXPECT_EQ(product_dtype(), DType::Float32);
}

TEST(Region, OpenedInsideAnOpLeavesAutocastOffThere) {
  struct Inside : Observer {
    void before(const ObservedCall& call) override {
      if (call.depth == 0) return;
      {
        const Autocast region{DType::Float16};
        seen.push_back(product_dtype());
      }
      seen.push_back(product_dtype());
    }
    std::vector<DType> seen;
  } inside;
  const Tensor x = counting({2}).rename({"C"});
  const Autocast region{DType::BFloat16};
  const ObserverScope scope(inside);
  softmax(x, "C");
  EXPECT_EQ(inside.seen, (std::vector<DType>{DType::Float16, DType::Float32}));
}

TEST(Override, IsInheritedAndEndsWithItsRegion) {
  const Op& op = find_op("mm");
  Autocast outer{DType::BFloat16};
  outer.set_policy(op, Policy::None);
  {
    Autocast inner{DType::Float16};
    EXPECT_EQ(product_dtype(), DType::Float32);
    inner.set_policy("mm", Policy::Fp16);
    EXPECT_EQ(product_dtype(), DType::Float16);
  }
  EXPECT_EQ(autocast_policy(op), Policy::None);
  outer.end();
  EXPECT_EQ(autocast_policy(op), Policy::Fp16);
}

TEST(Override, ByNameCoversEveryOverload) {
  const Tensor half = counting({2}, DType::Float16);
  Autocast region{DType::Float16};
  region.set_policy("mul", Policy::Fp32);
  region.set_policy("mean", Policy::SetDtype);
  region.set_policy("cat", Policy::Fp16);
  EXPECT_EQ(mul(half, half).dtype(), DType::Float32);
  EXPECT_EQ(mul(half, 2).dtype(), DType::Float32);
  EXPECT_EQ(mean(half, {0}).dtype(), DType::Float32);
  EXPECT_EQ(cat({half, counting({2})}).dtype(), DType::Float16);
}

TEST(Override, CanBanAnOpOrLiftItsBan) {
  const Tensor half = counting({1}, DType::Float16);
  Autocast region{DType::Float16};
  region.set_policy("binary_cross_entropy", Policy::Fp32);
  region.set_policy("exp", Policy::Banned);
  EXPECT_EQ(binary_cross_entropy(half, half).dtype(), DType::Float32);
  EXPECT_ERROR(Error, exp_(half),
               "exp_: this op is banned under autocast; call it in a region that is not enabled");
}

TEST(Override, KeepsADTypeThatTheCallerGave) {
  Autocast region{DType::Float16};
  region.set_policy("sum", Policy::Fp32);
  EXPECT_EQ(sum(counting({2}, DType::Float16), DType::BFloat16).dtype(), DType::BFloat16);
}

TEST(Override, ThatTheOpCannotHaveIsRefused) {
  Autocast region{DType::Float16};
  EXPECT_ERROR(
      ValueError, region.set_policy("mm", Policy::SetDtype),
      "set_policy: mm cannot have the policy set_dtype: it has no optional dtype argument");
  EXPECT_ERROR(ValueError, region.set_policy("exp", Policy::AppendDtype),
               "set_policy: exp cannot have the policy append_dtype: it has no overload with the "
               "same arguments and then a dtype");
  EXPECT_ERROR(ValueError, region.set_policy("zeros", Policy::Fp16),
               "set_policy: zeros cannot have the policy fp16: it reads no tensor");
  EXPECT_ERROR(ValueError, region.set_policy("plus", Policy::Fp16), "no op is named \"plus\"");
  EXPECT_EQ(product_dtype(), DType::Float16);
}

TEST(Override, NeedsAnOpenRegionOfThisThread) {
  Autocast region{DType::Float16};
  std::thread([&] {
    EXPECT_ERROR(Error, region.set_policy("mm", Policy::None),
                 "set_policy: the region belongs to another thread");
  }).join();
  region.end();
  EXPECT_ERROR(Error, region.set_policy("mm", Policy::None), "set_policy: the region has ended");
}

TEST(Report, AddsUpCastsThatAreAlike) {
  const Tensor x = randn({64, 256});
  const Tensor w = randn({512, 256}).mark_weight();
  const Autocast region{DType::BFloat16};
  for (int step = 0; step < 3; ++step) {
    softmax(linear(x, w), -1);
  }
  EXPECT_EQ(to_string(region.report()),
            "op           argument  from      to        how     count   bytes\n"
            "linear       input     float32   bfloat16  copied      3   98304\n"
            "linear       weight    float32   bfloat16  copied      1  262144\n"
            "softmax.int  self      bfloat16  float32   folded      3  393216\n"
            "linear       weight    float32   bfloat16  cached      2  524288");
}

TEST(Report, IncludesInnerRegionsButNotOuterOnes) {
  const Autocast outer{DType::BFloat16};
  product_dtype();
  const Autocast inner{DType::Float16};
  product_dtype();
  EXPECT_EQ(inner.report().count(CastMethod::Copied), 2);
  EXPECT_EQ(outer.report().count(CastMethod::Copied), 4);
}

}  // namespace
}  // namespace opsmith
