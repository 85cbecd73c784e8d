// Memory in a process that runs for long.
#include <opsmith/core/dlpack.h>

#include <cstdlib>
#include <iostream>
#include <random>
#include <thread>

#include "heap.h"
#include "samples.h"

namespace opsmith {
namespace {

constexpr int kCallsPerRequest = 10;
constexpr int kRequestsPerThread = 25;
constexpr size_t kCacheLimit = 2 << 20;

/// Ten calls of sizes that change each time. One in fifty is large enough for the block cache.
void serve(std::minstd_rand& random, const Tensor& weight) {
  const int64_t rows = random() % 50 == 0 ? 600 + random() % 6000 : 1 + random() % 40;
  const int64_t columns = 1 + random() % 32;
  const Tensor input = full({rows, 32}, 0.5);
  const Tensor hidden = relu_(linear(input, slice(weight, 0, 0, columns)));
  const Tensor shared = from_dlpack(to_dlpack(hidden.detach())).rename({"N", "C"});
  call("softmax", {cat({shared, shared}), -1});
  sum(mul(hidden, 2)).backward();
  EXPECT_THROW(view(input, {rows + 1}), ValueError);
  ASSERT_LE(cpu_cached_bytes(), kCacheLimit);
}

using ServerGrowth = ServerTest;

TEST_F(ServerGrowth, IsNoneOverManyCallsAndThreads) {
  const Tensor weight = randn({32, 32}).requires_grad_();
  Profiler profiler({.max_events = 10});
  CallGraph graph({.max_calls = 10});
  const Autocast lasting_region{DType::BFloat16};
  std::minstd_rand random;
  const auto serve_many = [&](std::minstd_rand& numbers) {
    for (int request = 0; request < kRequestsPerThread; ++request) {
      serve(numbers, weight);
    }
  };
  // Half of the calls are this thread's, and half those of threads that come and go.
  const auto make_calls = [&](int64_t calls) {
    set_cpu_cache_limit(kCacheLimit);
    for (; calls > 0; calls -= 2 * kRequestsPerThread * kCallsPerRequest) {
      const std::jthread passing([&, numbers = std::minstd_rand(random() / 2)]() mutable {
        const ObserverScope timing(profiler);
        const ObserverScope drawing(graph);
        const Autocast region{DType::Float16};
        serve_many(numbers);
      });
      serve_many(random);
    }
    set_cpu_cache_limit(0);
    // Fills this thread's shelves, which would otherwise go on filling for long.
    for (int64_t bytes = 0; bytes <= 4096; bytes += 32) {
      for (const size_t rank : {1, 16}) {
        std::vector<int64_t> sizes(rank, 1);
        sizes[0] = bytes;
        Tensors held(4);
        for (Tensor& tensor : held) {
          tensor = allocate(sizes, DType::UInt8).detach();
        }
      }
    }
  };
  make_calls(10'000);
  // The smallest allocation, kept for each thread or for each fiftieth request, would exceed this.
  const int64_t bound = live_bytes() + 4096;
  make_calls(is_full_sweep() ? 10'000'000 : 100'000);
  for (int wait = 0; wait < 500 && live_bytes() > bound; ++wait) {
    std::this_thread::sleep_for(
        std::chrono::milliseconds(10));  // GNU's pools outlast their threads
  }
  EXPECT_LE(live_bytes(), bound);
}

TEST_F(ServerGrowth, OfTheCastsOfAWeightsViewsIsBounded) {
  set_cpu_cache_limit(0);
  const Tensor table = ones({1024, 64}).mark_weight();
  const Tensor column = ones({64, 1});
  const Autocast region{DType::BFloat16};
  const int64_t before = live_bytes();
  for (int64_t rows = 1; rows <= 1024; rows += 3) {
    mm(slice(table, 0, 0, rows), column);
  }
  // Unbounded, they would take 170 times the weight's elements.
  EXPECT_LT(live_bytes() - before, 16 * table.numel() * element_size(DType::BFloat16));
  const int64_t hits = region.report().count(CastMethod::Cached);
  mm(slice(table, 0, 0, 1024), column);
  EXPECT_EQ(region.report().count(CastMethod::Cached), hits + 1);
}

TEST(ServerGrowthDeathTest, OfNamesEndsWithAnErrorThatLeavesTheOldOnes) {
  const auto name_dimensions = [] {
    const Dimname first = "first";
    int count = 0;
    const std::string message = message_of<ValueError>([&] {
      for (; count < 100; ++count) {
        static_cast<void>(Dimname(std::string(1 << 20, 'n') + std::to_string(count)));
      }
    });
    std::cerr << count << ": " << message;
    std::exit(Dimname("first") == first ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(name_dimensions(), testing::ExitedWithCode(0), "15: a process keeps .* over 16 MiB");
}

}  // namespace
}  // namespace opsmith
