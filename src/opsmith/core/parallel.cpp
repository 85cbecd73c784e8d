#include <omp.h>
#include <opsmith/core/error.h>
#include <opsmith/core/forks.h>
#include <opsmith/core/parallel.h>

#include <algorithm>
#include <atomic>
#include <exception>

// Null unless the process runs under ThreadSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] OPSMITH_API void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] OPSMITH_API void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier)

namespace opsmith {
namespace {

/// OpenMP ends the process when it cannot start a thread, so absurd counts are refused.
constexpr int kMaxThreads = 1024;

constinit std::atomic<int> thread_count = 0;  // 0 until first asked for or set

/// Shows ThreadSanitizer an order that OpenMP's runtime keeps, which it cannot see into.
class Ordering {
 public:
  void comes_before() {
    if (__tsan_release != nullptr) __tsan_release(this);
  }
  void comes_after() {
    if (__tsan_acquire != nullptr) __tsan_acquire(this);
  }
};

/// One parallel_for, as its threads share it.
struct Job {
  /// Not inlined, so that it is checked for races.
  [[gnu::noinline]] void run_share() noexcept {
    fork.comes_after();
    const int64_t threads = omp_get_num_threads();
    const int64_t thread = omp_get_thread_num();
    const auto start = [&](int64_t t) {
      return count / threads * t + std::min(t, count % threads);
    };
    try {
      task(context, start(thread), start(thread + 1));
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
    join.comes_before();
  }

  int64_t count;
  detail::RangeTask task;
  const void* context;
  std::exception_ptr failure = {};
  std::atomic<bool> has_failed = false;
  // Two, since one would also order the threads among themselves, and hide their races.
  Ordering fork = {};
  Ordering join = {};
};

/// Not checked for races, since the compiler's own code reads `job` before a thread can say a word.
__attribute__((no_sanitize("thread"))) void run_on_team(Job* job, int threads) {
#pragma omp parallel num_threads(threads) firstprivate(job)
  job->run_share();
}

}  // namespace

int get_num_threads() {
  // GNU OpenMP's pool does not survive a fork, and a child that uses it hangs.
  if (detail::fork_generation() != 0) return 1;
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

  Job job{.count = count, .task = task, .context = context};
  job.fork.comes_before();
  run_on_team(&job, wanted);
  job.join.comes_after();
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace opsmith
