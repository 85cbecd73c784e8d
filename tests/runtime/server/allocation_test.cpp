// Each allocation of a call fails in turn.
#include <cstdlib>

#include "heap.h"
#include "samples.h"

namespace opsmith {
namespace {

using Work = std::function<Tensors()>;

/// What a thread is inside of, before the failure and after it.
struct Layers {
  Profiler profiler;
  CallGraph graph{{.depth = 1}};
  SelectionRecorder recorder;
  ObserverScope timing{profiler};
  ObserverScope drawing{graph};
  ObserverScope recording{recorder};
  Autocast region{DType::BFloat16};
};

/// Whether `work` threw for want of memory. Any other exception ends the test.
bool fails(int64_t index, Shortage shortage, const std::function<void()>& work) {
  const FailingAllocation failing(index, shortage);
  try {
    work();
    return false;
  } catch (const MemoryError&) {
    return true;
  } catch (const std::bad_alloc&) {
    return true;
  }
}

class ServerAllocation : public ServerTest {
 protected:
  void SetUp() override {
    if (sanitizer() == Sanitizer::Thread) GTEST_SKIP() << "needs the program's own malloc";
    set_cpu_cache_limit(0);
  }

  void fail_each_allocation(const Work& work, Shortage shortage, bool in_layers = false) {
    const Tensors expected = [&] {
      const auto layers = in_layers ? std::make_unique<Layers>() : nullptr;
      return work();
    }();
    int64_t exceptions = 0;
    const auto attempt = [&](int64_t index) {
      parallel_for(kPoolThreads, 1, [](int64_t, int64_t) {});  // starts OpenMP for this thread
      const auto layers = in_layers ? std::make_unique<Layers>() : nullptr;
      const uint32_t layers_before = detail::active_layers;
      Tensors results;
      if (fails(index, shortage, [&] { results = work(); })) {
        ++exceptions;
        EXPECT_EQ(detail::active_layers, layers_before);
        EXPECT_TRUE(is_grad_enabled());
        results = work();
      }
      EXPECT_TRUE(are_equal(results, expected)) << "at allocation " << index;
    };
    int64_t index = 0;
    do {
      EXPECT_FALSE(leaks_on_a_thread([&] { attempt(index); })) << "at allocation " << index;
      ++index;
    } while (FailingAllocation::was_reached() && !HasFailure());
    EXPECT_GT(exceptions, 0);
  }

  /// Each sample fails in each way in a full sweep, and otherwise in the harshest.
  void fail_each_way(const Work& work) {
    fail_each_allocation(work, Shortage::Lasting);
    if (!is_full_sweep()) return;
    fail_each_allocation(work, Shortage::Brief);
    fail_each_allocation(work, Shortage::Lasting, /*in_layers=*/true);
  }

  void TearDown() override {
    EXPECT_TRUE(are_equal(operands.floats(), copies_.floats()));
    EXPECT_TRUE(equal(operands.labels, copies_.labels));
  }

  const Operands operands = (manual_seed(0), Operands());
  const Operands leaves = operands.as_leaves();

 private:
  const Operands copies_ = (manual_seed(0), Operands());
};

TEST_F(ServerAllocation, FailsCleanlyInEachOp) {
  for (const Sample& sample : samples()) {
    SCOPED_TRACE(sample.name);
    fail_each_way([&] { return Tensors{sample.run(operands)}; });
    if (HasFailure()) return;
  }
}

TEST_F(ServerAllocation, FailsCleanlyInEachBackward) {
  for (const Sample& sample : samples()) {
    SCOPED_TRACE(sample.name);
    if (sample.has_gradient) fail_each_way([&] { return gradients_of(sample, leaves); });
    if (HasFailure()) return;
  }
}

TEST_F(ServerAllocation, FailsCleanlyInsideARegionAndObservers) {
  const Sample twice{"",
                     [](const Operands& in) { return linear(linear(in.small, in.small), eye(6)); }};
  for (const Shortage shortage : {Shortage::Brief, Shortage::Lasting}) {
    fail_each_allocation([&] { return gradients_of(twice, leaves); }, shortage, /*in_layers=*/true);
  }
}

TEST_F(ServerAllocation, FailsCleanlyWhileOpeningAndReadingThem) {
  const auto work = [&] {
    Layers layers;
    layers.region.set_policy("neg", Policy::Fp16);
    const Tensor result = neg(operands.small);
    to_string(layers.region.report()), layers.profiler.chrome_trace(), layers.graph.dot();
    layers.recorder.yaml();
    return Tensors{result};
  };
  fail_each_allocation(work, Shortage::Brief);
}

TEST_F(ServerAllocation, ThatCutsAWriteShortStillRaisesTheVersion) {
  const Tensor row = select(operands.weight, 0, 0).to(DType::Float64);
  const Tensor factor = slice(operands.matrix, 0, 0, 256);
  const std::function<void(const Tensor&)> writes[] = {
      [&](const Tensor& target) { add_(target, row); },
      [&](const Tensor& target) { target.copy_(row); },
      [&](const Tensor& target) { mm_out(target, operands.matrix, factor); },
      [&](const Tensor& target) { softmax_out(target, operands.matrix, 0); },
      [&](const Tensor& target) { amax_out(target, expand(row, {3, 260, 256}), {0}); },
  };
  int half_done = 0;
  for (const auto& write : writes) {
    for (int64_t index = 0; index == 0 || FailingAllocation::was_reached(); ++index) {
      const Tensor target = zeros_like(operands.matrix);
      const uint64_t version = target.version();
      if (!fails(index, Shortage::Lasting, [&] { write(target); })) continue;
      if (!any(ne(target, 0)).item<bool>()) continue;
      ++half_done;
      EXPECT_NE(target.version(), version);
    }
  }
  EXPECT_GT(half_done, 0);
}

using ServerAllocationDeathTest = ServerTest;

TEST_F(ServerAllocationDeathTest, FailsCleanlyOnTheFirstUseOfEachPart) {
  const auto start_up = [] {
    set_num_threads(1);
    // What has been made stays made, so later allocations move up and each step must be repeated.
    for (const auto step :
         {+[] { find_op("add.Tensor"); }, +[] { static_cast<void>(Dimname("N")); },
          +[] { ones({1 << 16}); }, +[] { const Autocast made{DType::Float16}; },
          +[] { const ObserverScope made(std::make_shared<CallGraph>()); }}) {
      for (int64_t index = 0; fails(index / 4, Shortage::Lasting, step); ++index) {
      }
    }
    std::exit(uses_the_whole_runtime() ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, in which nothing is made yet
  EXPECT_EXIT(start_up(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace opsmith
