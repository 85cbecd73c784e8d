// What a back end whose work runs behind the host's offers besides memory.
#pragma once

#include <opsmith/core/backend.h>
#include <opsmith/core/tensor.h>

#include <functional>
#include <memory>

namespace opsmith {

/// A queue of work on a device.
struct StreamId {
  Device device;
  void* handle = nullptr;  // null for the device's default stream

  friend bool operator==(StreamId, StreamId) = default;
};

struct MemoryUse {
  size_t allocated = 0;  // bytes that tensors hold
  size_t reserved = 0;   // those, and the bytes that are kept for reuse
};

/// Recorded work. Memory that was allocated while it was recorded serves no other while it lives.
class OPSMITH_API DeviceGraph {
 public:
  virtual ~DeviceGraph();

  /// Queues the work on the thread's current stream, and returns that.
  virtual StreamId replay() = 0;
};

/// Register one in place of a plain Allocator. Each thread has a current device, and on each device
/// a current stream, to which its ops and the memory that it allocates belong.
class OPSMITH_API DeviceRuntime : public Allocator {
 public:
  ~DeviceRuntime() override;

  /// 0 where the back end cannot be used. The other calls then throw the reason.
  virtual int device_count() noexcept = 0;
  virtual Device current_device() = 0;
  virtual void set_device(Device device) = 0;

  /// A stream other than the default one. It lasts as long as the process.
  virtual StreamId side_stream(Device device) = 0;
  virtual StreamId current_stream(Device device) = 0;
  virtual void set_stream(StreamId stream) = 0;

  /// Puts the later work of `waiting` after the work that `awaited` has now. The host goes on.
  virtual void wait_stream(StreamId waiting, StreamId awaited) = 0;

  /// These make the host wait, and throw the error that the awaited work met, if any.
  virtual void synchronize(StreamId stream) = 0;
  virtual void synchronize(Device device) = 0;

  /// Once the tensor's memory, which `allocate` gave, is freed, its reuse waits for `user`'s work.
  virtual void record_stream(const Tensor& tensor, StreamId user) = 0;

  /// Keeps `held` at least until the work that `user` has now is done.
  virtual void keep_until_done(std::shared_ptr<const void> held, StreamId user) noexcept = 0;

  virtual MemoryUse memory_use(Device device) = 0;
  virtual void empty_cache() = 0;

  /// Records what `work` queues on the current device, instead of running it.
  virtual std::unique_ptr<DeviceGraph> capture(const std::function<void()>& work) = 0;
  virtual bool is_capturing(StreamId stream) = 0;

  /// Whether the tensor's memory, which `allocate` gave, dates from this thread's present capture.
  virtual bool is_from_this_capture(const Tensor& tensor) = 0;
};

namespace detail {

/// The back end's runtime, or null if it has only an Allocator. It loads a plug-in, and throws if
/// there is none.
OPSMITH_API DeviceRuntime* find_runtime(Backend backend);

/// The same, but null too where the back end is missing or has no device.
OPSMITH_API DeviceRuntime* find_usable_runtime(Backend backend) noexcept;

/// A tensor over the same memory, which it gives up only once `user` is done with it too. That is
/// how to protect memory that another library would reuse at once.
OPSMITH_API Tensor lend_to_stream(const Tensor& tensor, StreamId user);

}  // namespace detail
}  // namespace opsmith
