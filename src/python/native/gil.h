// Giving up and taking the GIL, in ways that survive the interpreter's exit.
#pragma once

#include <unistd.h>

#include <exception>

#include "bindings.h"

namespace opsmith::python {

/// For a `catch (...)` around code that may take the GIL. During its exit, an older Python ends a
/// thread that asks for the GIL by unwinding it, which would abort at the first noexcept function.
/// Such a thread sleeps here instead.
inline void sleep_if_thread_is_ending() noexcept {
  while (std::current_exception() == nullptr) {
    pause();
  }
}

/// Runs `body`, which may take the GIL or run Python code.
template <class Body>
decltype(auto) run_or_sleep(const Body& body) {
  try {
    return body();
  } catch (...) {
    sleep_if_thread_is_ending();
    throw;
  }
}

/// Says whether this thread is in opsmith without the GIL, and returns whether it was. The
/// interpreter's exit waits for such threads, since OpenMP and OpenBLAS then free what they use.
bool set_working_without_gil(bool is_working) noexcept;

/// Call it once, when the module is imported.
void watch_for_exit();

/// Lets other threads run Python until the end of the scope, if `release` is true.
class GilRelease {
 public:
  explicit GilRelease(bool release) {
    if (!release) return;
    set_working_without_gil(true);
    state_ = PyEval_SaveThread();
  }
  ~GilRelease() {
    if (state_ == nullptr) return;
    set_working_without_gil(false);
    run_or_sleep([this] { PyEval_RestoreThread(state_); });
  }
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

 private:
  PyThreadState* state_ = nullptr;
};

/// Runs `body` with the GIL, from any thread. Does nothing once the interpreter has begun to exit.
template <class Body>
void with_gil_if_running(const Body& body) noexcept {
  if (Py_IsInitialized() == 0) return;
  run_or_sleep([&] {
    const bool was_working = set_working_without_gil(false);
    const PyGILState_STATE state = PyGILState_Ensure();
    body();
    set_working_without_gil(was_working);
    PyGILState_Release(state);
  });
}

/// The count of elements from which an op is worth releasing the GIL for. Getting it back can take
/// milliseconds when other threads are busy.
inline constexpr double kLongOpElements = 1 << 14;

}  // namespace opsmith::python
