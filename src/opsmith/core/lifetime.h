// State that lasts as long as the process or a thread. Ops may run in any destructor, and on any
// side of a fork, so plain static and thread_local objects will not do.
#pragma once

#include <opsmith/core/export.h>

#include <atomic>
#include <memory>

namespace opsmith::detail {

/// The process's one `T`, made on first use and never destroyed. Threads that race each make one,
/// and all but one are dropped: waiting for the first would hang a child that was forked meanwhile.
template <class T>
T& process_wide() {
  static constinit std::atomic<T*> instance = nullptr;
  T* known = instance.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto made = std::make_unique<T>();
  return instance.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

/// It is destroyed after its thread's thread_local objects, and not by `exit`. Registering one of
/// those would also end the process if memory had run out.
class ThreadState {
 public:
  ThreadState() = default;
  virtual ~ThreadState() = default;
  ThreadState(const ThreadState&) = delete;
  ThreadState& operator=(const ThreadState&) = delete;

  /// Gives `state` to this thread, until it ends.
  OPSMITH_API static void keep(std::unique_ptr<ThreadState> state);

 private:
  std::unique_ptr<ThreadState> older_;
};

}  // namespace opsmith::detail
