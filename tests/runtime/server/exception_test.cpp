// Exceptions from the program's own code, which the runtime calls.
#include <atomic>

#include "samples.h"

namespace opsmith {
namespace {

/// Not even a std::exception.
struct Foreign {};

[[noreturn]] void throw_foreign() { throw Foreign(); }  // NOLINT(bugprone-std-exception-baseclass)

/// Counts the calls and steps in progress, and throws from callback number `countdown`.
struct Thrower : Observer {
  explicit Thrower(int countdown = -1) : countdown(countdown) {}

  void before(const ObservedCall& call) override {
    tick();
    if (open == 0) {
      EXPECT_EQ(call.depth, 0);
    }
    ++open;
  }
  void after(const ObservedCall& /*call*/) override { --open, tick(); }
  void failed(const ObservedCall& /*call*/) noexcept override { --open; }
  void cast(const ObservedCast& /*cast*/) override { tick(); }
  void before_backward(const ObservedBackward& /*step*/) override { tick(), ++open; }
  void after_backward(const ObservedBackward& /*step*/) override { --open, tick(); }
  void failed_backward(const ObservedBackward& /*step*/) noexcept override { --open; }

  void tick() {
    if (countdown-- == 0) throw_foreign();
  }

  int countdown;
  int open = 0;
};

void expect_state_of_an_observed_region() {
  EXPECT_EQ(detail::active_layers, detail::kObserverLayer | detail::kAutocastLayer);
  EXPECT_EQ(autocast_dtype(), DType::BFloat16);
  EXPECT_TRUE(is_grad_enabled());
}

using ServerException = ServerTest;

TEST_F(ServerException, FromAnyCallbackLeavesTheThreadAsItWas) {
  const Tensor weight = counting({2, 2}).requires_grad_();
  const auto step = [&] {
    weight.set_grad(zeros({2, 2}));
    sum(linear(eye(2), weight)).backward();
    return values(weight.grad());
  };
  int countdown = 0;
  for (bool has_thrown = true; has_thrown; ++countdown) {
    Thrower outer;
    Thrower thrower(countdown);
    Thrower inner;
    const ObserverScope scopes[] = {ObserverScope(outer), ObserverScope(thrower),
                                    ObserverScope(inner)};
    const Autocast region{DType::BFloat16};
    try {
      step();
      has_thrown = false;
    } catch (const Foreign&) {
      expect_state_of_an_observed_region();
      EXPECT_EQ(step(), Numbers(4, 1));
    }
    EXPECT_EQ((std::vector{outer.open, thrower.open, inner.open}), std::vector(3, 0));
  }
  EXPECT_GT(countdown, 30);
  EXPECT_EQ(detail::active_layers, 0U);
}

TEST_F(ServerException, FromAKernelPassesThroughEveryLayerAndFreesTheOutputs) {
  const Backend backend = register_backend("throwing", detail::cpu_allocator());
  register_fallback(backend, [](const KernelArguments& /*kernel*/) { throw_foreign(); });
  const Tensor x = allocate({256, 256}, DType::BFloat16, backend).requires_grad_();
  set_cpu_cache_limit(0);
  set_cpu_cache_limit(1 << 20);
  Thrower watcher;
  const ObserverScope scope(watcher);
  const Autocast region{DType::BFloat16};
  EXPECT_THROW(mm(x, x), Foreign);
  EXPECT_EQ(cpu_cached_bytes(), 256 * 256 * sizeof(BFloat16));
  EXPECT_THROW(exp(x), Foreign);  // in its cast
  EXPECT_EQ(watcher.open, 0);
  EXPECT_EQ(x.impl().references, 1U);
  expect_state_of_an_observed_region();
}

TEST_F(ServerException, FromWorkersReachesTheCallerAndLeavesThePoolWorking) {
  for (int64_t first_thrower = 0; first_thrower < kPoolThreads; ++first_thrower) {
    std::atomic<int> ranges = 0;
    const auto body = [&](int64_t begin, int64_t /*end*/) {
      ++ranges;
      if (begin >= first_thrower) throw_foreign();
    };
    EXPECT_THROW(parallel_for(kPoolThreads, 1, body), Foreign);
    EXPECT_EQ(ranges, kPoolThreads);
  }
  const Tensor divisor = ones({1 << 18}, DType::Int32);
  fill_(select(divisor, 0, -1), 0);  // in the last thread's range
  EXPECT_ERROR(ValueError, remainder(divisor, divisor), "remainder: integer division by zero");
  EXPECT_TRUE(uses_the_whole_runtime());
}

}  // namespace
}  // namespace opsmith
