// Ops in the destructors that run when a thread or the process ends.
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "samples.h"

namespace opsmith {
namespace {

constinit std::atomic<int> late_successes = 0;

void use_late() { late_successes += uses_the_whole_runtime() ? 1 : 0; }

/// No product, since LLVM's OpenMP may have let go of the thread by now.
void use_in_a_keys_destructor(void* /*value*/) {
  Profiler profiler;
  const ObserverScope scope(profiler);
  const Autocast region{DType::Float16};
  const DType dtype = exp(ones({2}, DType::Float16)).dtype();
  late_successes += dtype == DType::Float32 && !profiler.rows().empty() ? 1 : 0;
}

struct LateUser {
  ~LateUser() { use_late(); }
};

using ServerExit = ServerTest;

TEST_F(ServerExit, OfAThreadRunsOpsInItsDestructorsAndLeavesNothing) {
  set_num_threads(1);  // OpenMP's own end of a thread is not under test
  set_cpu_cache_limit(0);
  pthread_key_t key = {};
  ASSERT_EQ(pthread_key_create(&key, use_in_a_keys_destructor), 0);
  for (const bool uses_it_early : {true, false}) {
    EXPECT_FALSE(leaks_on_a_thread([&] {
      late_successes = 0;
      thread_local const LateUser before_the_runtimes_state;
      pthread_setspecific(key, &key);
      if (uses_it_early) uses_the_whole_runtime();
    }));
    EXPECT_EQ(late_successes, 2);
  }
  pthread_key_delete(key);
}

using ServerExitDeathTest = ServerTest;

TEST_F(ServerExitDeathTest, RunsOpsInStaticDestructorsAndAtExit) {
  const auto end_the_process = [] {
    std::atexit([] { std::fprintf(stderr, "%d worked\n", late_successes.load()); });
    std::atexit(use_late);
    static const LateUser before_the_runtimes_statics;
    thread_local const LateUser before_the_threads_state;
    static const Tensor kept = ones({1 << 16}).requires_grad_();
    use_late();
    std::exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, in which nothing is made yet
  EXPECT_EXIT(end_the_process(), testing::ExitedWithCode(0), "4 worked");
}

}  // namespace
}  // namespace opsmith
