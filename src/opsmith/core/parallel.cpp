#include <omp.h>
#include <opsmith/core/error.h>
#include <opsmith/core/parallel.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>

namespace opsmith {
namespace {

/// OpenMP ends the process when it cannot start a thread, so absurd counts are refused.
constexpr int kMaxThreads = 1024;

constinit std::atomic<int> thread_count = 0;  // 0 until first asked for or set
constinit std::atomic<bool> forked = false;

/// GNU OpenMP's pool does not survive a fork, and a child that uses it hangs. Another library may
/// have started the pool, so the handler is installed on loading and not on first use.
[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

}  // namespace

int get_num_threads() {
  if (forked) return 1;
  int count = thread_count;
  if (count == 0) thread_count.compare_exchange_strong(count, omp_get_max_threads());
  return thread_count;
}

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    throw ValueError("set_num_threads: count must be in [1, ", kMaxThreads, "], but is ", count);
  }
  thread_count = count;
}

void detail::run_parallel(int64_t count, int64_t grain, RangeTask task, const void* context) {
  const int64_t most_ranges = count / std::max<int64_t>(grain, 1);
  const auto wanted = static_cast<int>(std::min<int64_t>(get_num_threads(), most_ranges));
  if (wanted <= 1 || omp_in_parallel() != 0) {
    task(context, 0, count);
    return;
  }

  std::exception_ptr failure;
  std::atomic<bool> failed = false;
#pragma omp parallel num_threads(wanted)
  {
    const int64_t threads = omp_get_num_threads();
    const int64_t thread = omp_get_thread_num();
    const auto start = [&](int64_t t) {
      return count / threads * t + std::min(t, count % threads);
    };
    try {
      task(context, start(thread), start(thread + 1));
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace opsmith
