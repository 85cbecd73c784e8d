// Locks that a forked child can use. It has only the thread that forked, so a plain mutex that
// another thread held would stay locked for good.
#pragma once

#include <opsmith/core/export.h>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace opsmith::detail {

/// How many forks lie between this process and the one that loaded opsmith.
uint32_t fork_generation() noexcept;

/// Between these two, other threads' forks wait. Pairs may nest.
OPSMITH_API void hold_forks_back() noexcept;
OPSMITH_API void let_forks_go() noexcept;

/// A fork waits until no thread holds one, so a child finds what it guards whole. Its holder must
/// therefore wait for nothing that a forking thread may hold: it runs no op and no code of the
/// program's, and drops no tensor, whose owner may be Python.
template <class Mutex = std::mutex>
class BriefMutex {
 public:
  void lock() {
    hold_forks_back();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    let_forks_go();
  }
  void lock_shared() {
    hold_forks_back();
    mutex_.lock_shared();
  }
  void unlock_shared() {
    mutex_.unlock_shared();
    let_forks_go();
  }

 private:
  Mutex mutex_;
};

/// Its holder may do anything. A fork does not wait for it, and a child finds it unlocked, with the
/// holder's work half done.
class LongMutex {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::atomic<uint32_t> generation_ = 0;  // of the process whose threads may hold it
};

}  // namespace opsmith::detail
