// Many threads at once. These check the results, and ThreadSanitizer checks how they came about.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <thread>

#include "heap.h"
#include "openmp_region.h"
#include "samples.h"

namespace opsmith {
namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 50;

/// Runs `body(thread)` on threads that start together.
void on_threads(const std::function<void(int)>& body) {
  std::barrier start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      body(thread);
    });
  }
}

void in_rounds_on_threads(const std::function<void(int)>& body) {
  on_threads([&](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      body(thread);
    }
  });
}

using ServerThreads = ServerTest;

TEST_F(ServerThreads, CallOpsOnSharedTensors) {
  const Operands operands;
  for (const Sample& sample : samples()) {
    Tensors results(kThreads);
    on_threads([&](int thread) { results[thread] = sample.run(operands); });
    EXPECT_TRUE(are_equal(results, Tensors(kThreads, sample.run(operands)))) << sample.name;
  }
}

TEST_F(ServerThreads, FindGradientsOfSharedMemory) {
  const Operands operands;
  for (const Sample& sample : samples()) {
    if (!sample.has_gradient) continue;
    const Tensors expected = gradients_of(sample, operands.as_leaves());
    on_threads([&](int) {
      EXPECT_TRUE(are_equal(gradients_of(sample, operands.as_leaves()), expected)) << sample.name;
    });
  }
}

TEST_F(ServerThreads, WriteToTheirOwnRowsAndLetGoOfOneTensor) {
  Tensor whole = zeros({kThreads, 20'000});
  Tensors rows = unbind(whole);
  on_threads([&](int thread) { add_(rows[thread], thread); });
  EXPECT_EQ(values(amax(whole, {1})), (Numbers{0, 1, 2, 3}));
  whole = Tensor();
  on_threads([&](int thread) { mul_(std::exchange(rows[thread], {}), 2); });
}

TEST_F(ServerThreads, SeeAChangeOfASharedWeightInTheirOwnRegions) {
  const Tensor weight = zeros({8, 8}).mark_weight();
  std::barrier step(kThreads, [&]() noexcept { add_(weight, 1); });
  on_threads([&](int thread) {
    const DType low = thread % 2 == 0 ? DType::Float16 : DType::BFloat16;
    const Autocast region{low};
    for (int round = 0; round < kRounds; ++round) {
      for (int use = 0; use < 2; ++use) {
        const Tensor product = mm(eye(8), weight);
        EXPECT_EQ(product.dtype(), low);
        EXPECT_EQ(values(product), Numbers(64, round));
      }
      step.arrive_and_wait();
    }
    EXPECT_EQ(region.report().count(CastMethod::Cached), kRounds);
  });
}

TEST_F(ServerThreads, ReadAndEndARegionAndAScopeThatAnotherIsIn) {
  const Tensor weight = ones({4, 4}).mark_weight();
  Autocast region{DType::Float16};
  ObserverScope scope(std::make_shared<Profiler>());
  const std::jthread other([&] {
    while (region.report().count(CastMethod::Cached) < kRounds) {
      std::this_thread::yield();
    }
    scope.end();
    region.end();
  });
  while (mm(weight, weight).dtype() == DType::Float16) {
  }
  EXPECT_GE(region.report().count(CastMethod::Cached), kRounds);
  EXPECT_FALSE(is_autocast_enabled());
}

TEST_F(ServerThreads, ShareObserversAndReadThem) {
  const Tensor leaf = ones({4}).requires_grad_();
  Profiler profiler({.max_events = 40});
  CallGraph graph({.depth = 1, .max_calls = 40});
  SelectionRecorder recorder;
  in_rounds_on_threads([&](int thread) {
    CallGraph own;
    const ObserverScope scopes[] = {ObserverScope(profiler), ObserverScope(graph),
                                    ObserverScope(recorder), ObserverScope(own)};
    sum(sin(leaf)).backward();
    const std::string text = thread == 0   ? profiler.chrome_trace()
                             : thread == 1 ? profiler.table()
                             : thread == 2 ? graph.dot()
                                           : recorder.yaml();
    EXPECT_NE(text.find("sin"), std::string::npos);
  });
  const std::vector<ProfileRow> rows = profiler.rows();
  for (const char* name : {"sin", "sin backward"}) {
    const auto row = std::ranges::find(rows, name, &ProfileRow::name);
    ASSERT_NE(row, rows.end());
    EXPECT_EQ(row->calls, kThreads * kRounds);
  }
}

TEST_F(ServerThreads, RunBackwardIntoSharedLeaves) {
  const Tensor weight = ones({4, 4}).requires_grad_();
  const Tensor bias = ones({4}).requires_grad_();
  const Tensor shared_view = transpose(weight, 0, 1);
  in_rounds_on_threads([&](int thread) {
    const Autocast region{DType::BFloat16, thread % 2 == 0};
    sum(linear(ones({1, 4}), thread < 2 ? weight : shared_view, bias)).backward();
    EXPECT_TRUE(weight.grad().defined());
  });
  EXPECT_EQ(values(weight.grad()), Numbers(16, kThreads * kRounds));
  EXPECT_EQ(values(bias.grad()), Numbers(4, kThreads * kRounds));
}

TEST_F(ServerThreads, WalkAndFreeASharedGraph) {
  const Tensor leaf = ones({3}).requires_grad_();
  for (int round = 0; round < kRounds; ++round) {
    Tensors trunks(kThreads, leaf * 2 * 3);
    on_threads([&](int thread) {
      const Tensor loss = sum(std::exchange(trunks[thread], {}));
      loss.backward({}, /*retain_graph=*/true);
    });
  }
  EXPECT_EQ(values(leaf.grad()), Numbers(3, 6 * kThreads * kRounds));
}

TEST_F(ServerThreads, FreeAGraphThatAnotherHasJustWalked) {
  const Tensor leaf = ones({3}).requires_grad_();
  Tensor trunk = leaf * 2;
  Tensor last_holder = sum(trunk);
  std::atomic<bool> has_let_go = false;  // relaxed, so that only the graph's own counts order them
  const std::jthread walker([&] {
    sum(std::exchange(trunk, {})).backward();
    has_let_go.store(true, std::memory_order_relaxed);
  });
  while (!has_let_go.load(std::memory_order_relaxed)) {
    std::this_thread::yield();
  }
  last_holder = Tensor();
  EXPECT_TRUE(leaf.grad().defined());
}

TEST_F(ServerThreads, ThatFreeOneGraphEachAddAllOrNothing) {
  const Tensor leaf = ones({3}).requires_grad_();
  std::atomic<int> finished = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Tensor loss = sum(leaf * leaf);
    on_threads([&](int) {
      const std::string message = message_of<Error>([&] {
        loss.backward();
        ++finished;
      });
      EXPECT_TRUE(message == "nothing was thrown" || message.find("freed") != std::string::npos);
    });
  }
  EXPECT_GE(finished, kRounds);
  EXPECT_EQ(values(leaf.grad()), Numbers(3, 2 * finished));
}

TEST_F(ServerThreads, LoadLibrariesAndCallByName) {
  const auto path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("libloaded_library.so");
  static constexpr Library kOwn[kThreads] = {
      {.name = "own0"}, {.name = "own1"}, {.name = "own2"}, {.name = "own3"}};
  const size_t before = libraries().size();
  in_rounds_on_threads([&](int thread) {
    EXPECT_STREQ(load_library(path).name, "loaded");
    detail::register_library(kOwn[thread]);
    EXPECT_EQ(call("loaded::answer", {})[0].as<int64_t>(), 42);
    EXPECT_EQ(values(call("neg", {counting({1})})[0].as<Tensor>()), Numbers{-1});
  });
  EXPECT_EQ(libraries().size(), before + 1 + kThreads);
}

TEST_F(ServerThreads, RegisterOneBackEndAndReplaceItsKernelsWhileTheyRun) {
  std::atomic<int> refused = 0;
  on_threads([&](int) {
    try {
      register_backend("contested", detail::cpu_allocator());
    } catch (const ValueError&) {
      ++refused;
    }
    EXPECT_EQ(to_string(backends().back()), "contested");
  });
  EXPECT_EQ(refused, kThreads - 1);

  const Tensor x = allocate({1, 1}, DType::Float32, "contested");
  static constexpr auto kTyped =
      +[](const Tensor& out, const Tensor& /*self*/, int64_t) { *out.mutable_data<float>() = 7; };
  in_rounds_on_threads([&](int thread) {
    const auto boxed = [seven = std::make_shared<float>(7)](const KernelArguments& kernel) {
      *kernel.outputs[0].mutable_data<float>() = *seven;
    };
    const Backend backend = x.device().backend();
    if (thread == 0) register_typed_kernel(backend, find_op("tril"), kTyped);
    if (thread == 1) register_fallback(backend, boxed);
    if (thread >= 2) register_kernel(backend, find_op("tril"), boxed);
    EXPECT_EQ(*tril(x).data<float>(), 7);
  });
}

TEST_F(ServerThreads, ChangeSettingsAndNameDimensionsWhileOpsRun) {
  const Tensor x = ones({300, 256});
  in_rounds_on_threads([&](int thread) {
    set_num_threads(1 + thread % kPoolThreads);
    set_cpu_cache_limit(thread << 19);
    manual_seed(thread);
    const std::string name = detail::concat("thread", thread / 2);
    EXPECT_EQ(sum((x + x).rename({name, "C"}), Dimname(name)).sizes(), IntList({256}));
    EXPECT_LE(cpu_cached_bytes(), size_t{kThreads} << 19);
  });
}

TEST_F(ServerThreads, DrawWhatOneThreadWouldInSomeOrder) {
  const auto draw = [] { return rand({}, DType::Float64).item<double>(); };
  manual_seed(1);
  std::multiset<double> expected;
  std::generate_n(std::inserter(expected, expected.end()), kThreads * kRounds, draw);
  manual_seed(1);
  Numbers drawn(kThreads * kRounds);
  on_threads([&](int thread) { std::generate_n(&drawn[thread * kRounds], kRounds, draw); });
  EXPECT_EQ(std::multiset(drawn.begin(), drawn.end()), expected);
}

TEST_F(ServerThreads, OfTheCallersOwnOpenMpRegionRunOps) {
  if (sanitizer() == Sanitizer::Thread) GTEST_SKIP() << "it cannot see that region's order";
  const Operands operands;
  for (const Sample& sample : samples()) {
    const Tensor expected = sample.run(operands);
    std::atomic<int> right = 0;
    in_openmp_region(2, [&] { right += are_equal({sample.run(operands)}, {expected}) ? 1 : 0; });
    EXPECT_EQ(right, 2) << sample.name;
  }
  in_openmp_region(2, [] { EXPECT_TRUE(uses_the_whole_runtime()); });
}

using ServerRaceDeathTest = ServerTest;

TEST_F(ServerRaceDeathTest, InAParallelBodyIsReported) {
  if (sanitizer() != Sanitizer::Thread) GTEST_SKIP() << "needs ThreadSanitizer";
  const auto race = [] {
    int64_t unguarded = 0;
    std::atomic<int64_t> turn = 0;  // relaxed, so it keeps the writes apart but does not order them
    parallel_for(2, 1, [&](int64_t begin, int64_t /*end*/) {
      while (turn.load(std::memory_order_relaxed) != begin) {
      }
      unguarded += 1;
      turn.fetch_add(1, std::memory_order_relaxed);
      while (turn.load(std::memory_order_relaxed) != 2) {
      }
    });
    std::exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(race(), "SUMMARY: ThreadSanitizer: data race [^ ]*threads_test.cpp");
}

}  // namespace
}  // namespace opsmith
