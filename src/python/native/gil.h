// Giving up and taking the GIL, in ways that survive the interpreter's exit.
#pragma once

#include <unistd.h>

#include "bindings.h"

namespace opsmith::python {

/// Runs `take`, which takes the GIL. During its exit, an older Python ends a thread that asks for
/// the GIL by unwinding it, which would abort at the first destructor. Such a thread sleeps
/// instead.
template <class Take>
void take_gil_or_sleep(const Take& take) noexcept {
  try {
    take();
  } catch (...) {
    while (true) {
      pause();
    }
  }
}

/// Lets other threads run Python until the end of the scope, if `release` is true.
class GilRelease {
 public:
  explicit GilRelease(bool release) : state_(release ? PyEval_SaveThread() : nullptr) {}
  ~GilRelease() {
    if (state_ != nullptr) take_gil_or_sleep([this] { PyEval_RestoreThread(state_); });
  }
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

 private:
  PyThreadState* state_;
};

/// Runs `body` with the GIL, from any thread. Does nothing once the interpreter has begun to exit.
template <class Body>
void with_gil_if_running(const Body& body) noexcept {
  if (Py_IsInitialized() == 0) return;
  take_gil_or_sleep([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    body();
    PyGILState_Release(state);
  });
}

/// The count of elements from which an op is worth releasing the GIL for. Getting it back can take
/// milliseconds when other threads are busy.
inline constexpr double kLongOpElements = 1 << 14;

}  // namespace opsmith::python
