// Handles of NVIDIA's libraries, one for each thread and device.
#pragma once

#include <opsmith/core/lifetime.h>
#include <opsmith/kernels/cuda/runtime/capture.h>
#include <opsmith/kernels/cuda/runtime/context.h>

#include <map>
#include <memory>
#include <mutex>

namespace opsmith::cuda {

/// A `State`, such as a handle and its caches, that is tied to the active device and that no other
/// thread uses. Destroying a handle waits for the device, which would spoil any capture, so a
/// thread that ends leaves its states to later threads.
template <class State>
class LibraryState final : public detail::ThreadState {
 public:
  static State& get() {
    if (own_ == nullptr) keep(std::make_unique<LibraryState>());
    ByDevice& states = own_->states_;
    const int device = active_device().index();
    auto found = states.find(device);
    if (found == states.end()) found = states.emplace(device, &acquire(device));
    return *found->second;
  }

  LibraryState() { own_ = this; }
  ~LibraryState() override {
    own_ = nullptr;
    const std::lock_guard lock(spares_.mutex);
    spares_.states.merge(states_);
  }

 private:
  using ByDevice = std::multimap<int, State*>;

  struct Spares {
    std::mutex mutex;
    ByDevice states;
  };

  static State& acquire(int device) {
    // The libraries call the driver, which needs a current context. A new thread has none until a
    // call of the runtime binds it, and an op whose memory comes from the cache makes no such call.
    check(cudaSetDevice(device), "cudaSetDevice");
    {
      const std::lock_guard lock(spares_.mutex);
      if (const auto spare = spares_.states.extract(device)) return *spare.mapped();
    }
    const RelaxedCapture relaxed;  // a new handle allocates memory
    return *new State;
  }

  static inline Spares& spares_ = *new Spares;  // threads may outlive statics
  static constinit inline thread_local LibraryState* own_ = nullptr;
  ByDevice states_;
};

}  // namespace opsmith::cuda
