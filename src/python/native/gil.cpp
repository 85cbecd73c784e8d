#include "gil.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace opsmith::python {
namespace {

using namespace std::chrono_literals;

/// A device that never finishes must not keep the process alive.
constexpr auto kLongestWaitAtExit = 30s;

constinit std::atomic<int> working_threads = 0;
constinit thread_local bool is_this_thread_working = false;

/// No daemon thread can get the GIL by now, so none starts another op.
void wait_for_working_threads() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  while (working_threads != 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace

bool set_working_without_gil(bool is_working) noexcept {
  const bool was_working = std::exchange(is_this_thread_working, is_working);
  if (is_working != was_working) working_threads += is_working ? 1 : -1;
  return was_working;
}

void watch_for_exit() {
  Py_AtExit(wait_for_working_threads);
  pthread_atfork(nullptr, nullptr, [] { working_threads = is_this_thread_working ? 1 : 0; });
}

}  // namespace opsmith::python
