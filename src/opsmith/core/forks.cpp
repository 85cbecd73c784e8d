#include <opsmith/core/forks.h>
#include <pthread.h>
#include <sched.h>

#include <iterator>
#include <memory>

namespace opsmith::detail {
namespace {

/// The threads that hold forks back. They are spread over cache lines, so that those which take
/// different locks do not slow each other.
struct alignas(64) Holders {
  std::atomic<int> count = 0;
};

constinit Holders all_holders[64];
constinit std::atomic<size_t> next_holders = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local Holders* own_holders = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local int own_depth = 0;

constinit std::mutex forking;
constinit std::atomic<bool> is_forking = false;
constinit std::atomic<uint32_t> generation = 0;

void begin_fork() {
  forking.lock();
  is_forking = true;
  ++own_depth;  // other libraries' handlers run on this thread, and may call us
  for (const Holders& holders : all_holders) {
    while (holders.count != 0) {
      sched_yield();
    }
  }
}

void end_fork() {
  --own_depth;
  is_forking = false;
  forking.unlock();
}

void end_fork_in_child() {
  ++generation;
  for (Holders& holders : all_holders) {
    holders.count = 0;  // a thread may have been about to step back
  }
  end_fork();
}

/// On loading and not on first use, since another library may start OpenMP's pool and then fork.
[[gnu::constructor(101)]] void watch_for_forks() {
  pthread_atfork(begin_fork, end_fork, end_fork_in_child);
}

}  // namespace

uint32_t fork_generation() noexcept { return generation.load(std::memory_order_relaxed); }

void hold_forks_back() noexcept {
  if (own_depth++ != 0) return;
  if (own_holders == nullptr) {
    const size_t turn = next_holders.fetch_add(1, std::memory_order_relaxed);
    own_holders = &all_holders[turn % std::size(all_holders)];
  }
  for (++own_holders->count; is_forking; ++own_holders->count) {
    --own_holders->count;
    const std::lock_guard wait_for_the_fork(forking);
  }
}

void let_forks_go() noexcept {
  if (--own_depth == 0) --own_holders->count;
}

void LongMutex::lock() {
  if (generation_ != fork_generation()) {
    static constinit BriefMutex<> renewing;
    const std::lock_guard lock(renewing);
    if (generation_ != fork_generation()) std::construct_at(&mutex_);
    generation_ = fork_generation();
  }
  mutex_.lock();
}

}  // namespace opsmith::detail
