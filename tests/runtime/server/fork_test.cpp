// Ops in a forked child, whatever the parent's other threads were doing.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>

#include "heap.h"
#include "samples.h"

namespace opsmith {
namespace {

bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // the fault is a hang
    try {
      _exit(check() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

using ServerFork = ServerTest;

TEST_F(ServerFork, LeavesEveryOpWorkingInAChildAndAGrandchild) {
  const Operands operands;
  Tensors expected;
  for (const Sample& sample : samples()) {
    expected.push_back(sample.run(operands));
  }
  EXPECT_TRUE(holds_in_a_child([&] {
    Tensors results;
    for (const Sample& sample : samples()) {
      results.push_back(sample.run(operands));
    }
    return std::ranges::equal(results, expected,
                              [](const Tensor& a, const Tensor& b) {
                                return max(abs(a - b)).item<double>() < 1e-9;  // OpenBLAS's bits
                              }) &&
           holds_in_a_child(uses_the_whole_runtime);
  }));
  EXPECT_EQ(get_num_threads(), kPoolThreads);
}

TEST_F(ServerFork, KeepsTheForkingThreadsRegion) {
  const Autocast region{DType::Float16};
  EXPECT_TRUE(holds_in_a_child([] { return mm(eye(2), eye(2)).dtype() == DType::Float16; }));
}

TEST_F(ServerFork, DoesNotWaitForAThreadThatIsAddingToAGrad) {
  struct Staller : Observer {
    void before(const ObservedCall& call) override {
      if (call.form != Form::InPlace) return;
      has_stalled.count_down();
      may_go_on.wait();
    }
    std::latch has_stalled{1};
    std::latch may_go_on{1};
  } staller;
  const Tensor leaf = ones({2}).requires_grad_();
  const Tensor loss = sum(leaf);
  leaf.set_grad(zeros({2}));
  const std::jthread other([&] {
    const ObserverScope scope(staller);
    loss.backward();
  });
  staller.has_stalled.wait();
  EXPECT_TRUE(holds_in_a_child([&] {
    sum(leaf * 3).backward();
    return values(leaf.grad()) == Numbers{3, 3};
  }));
  staller.may_go_on.count_down();
}

TEST_F(ServerFork, FindsEachLockFreeThatAnotherThreadKeepsTaking) {
  if (sanitizer() != Sanitizer::None) GTEST_SKIP() << "a child can inherit the sanitizer's locks";
  const Backend backend = register_backend("forked", detail::cpu_allocator());
  const Op& op = find_op("tril");
  const Tensor large = ones({300, 256});
  const Tensor leaf = ones({2}).requires_grad_();
  const Tensor loss = sum(leaf * leaf);
  const std::string long_name(10'000, 'n');
  static constexpr Library kLibrary{.name = "forked"};
  Profiler profiler;
  CallGraph graph;
  SelectionRecorder recorder;
  const Autocast region{DType::Float16};
  const auto observed = [&](Observer& observer) {
    const ObserverScope scope(observer);
    exp(mm(eye(2), eye(2)));
  };
  const pid_t parent = getpid();
  // The parent's thread reads the observer, and the child feeds it.
  const auto read_and_write = [&](Observer& observer, const std::function<void()>& read) {
    observed(observer);
    return [&, read] { getpid() == parent ? read() : observed(observer); };
  };

  const std::pair<const char*, std::function<void()>> uses[] = {
      {"names", [&] { static_cast<void>(Dimname(long_name)); }},
      {"libraries", [&] { detail::register_library(kLibrary); }},
      {"kernels", [&] { register_kernel(backend, op, [](const KernelArguments&) {}); }},
      {"random numbers", [] { manual_seed(1); }},
      {"block cache", [] { set_cpu_cache_limit(1 << 30); }},
      {"thread pool", [&] { exp(large); }},
      {"grad", [&] { leaf.set_grad({}); }},
      {"graph", [&] { loss.backward({}, /*retain_graph=*/true); }},
      {"report", [&] { region.report(); }},
      {"storage serials", [] { const CallGraph made; }},
      {"profiler", read_and_write(profiler, [&] { profiler.rows(); })},
      {"call graph", read_and_write(graph, [&] { graph.dot(); })},
      {"recorder", read_and_write(recorder, [&] { recorder.yaml(); })},
  };
  for (const auto& use : uses) {
    std::atomic<bool> has_started = false;
    const std::jthread other([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); has_started = true) {
        use.second();
      }
    });
    while (!has_started) {
      std::this_thread::yield();
    }
    bool works = true;
    for (int round = 0; works && round < (is_full_sweep() ? 200 : 6); ++round) {
      works = holds_in_a_child([&] { return use.second(), true; });
    }
    EXPECT_TRUE(works) << use.first;
  }
}

}  // namespace
}  // namespace opsmith
