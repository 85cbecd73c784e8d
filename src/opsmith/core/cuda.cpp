#include <opsmith/core/cuda.h>

namespace opsmith {

DeviceRuntime& detail::cuda_runtime() {
  // A static that loaded the plug-in itself would stay locked in a child that was forked meanwhile.
  static constinit std::atomic<DeviceRuntime*> known = nullptr;
  if (DeviceRuntime* runtime = known) return *runtime;
  DeviceRuntime* runtime = find_runtime(Backend::Cuda);
  if (runtime == nullptr) throw Error("the back end that is registered as cuda has no streams");
  known = runtime;
  return *runtime;
}

namespace cuda {
namespace {

using detail::cuda_runtime;

// The values of cudaStreamLegacy and cudaStreamPerThread.
constexpr uintptr_t kLegacyStream = 1;
constexpr uintptr_t kPerThreadStream = 2;

Device checked(Device device) {
  if (device.backend() != Backend::Cuda) {
    throw ValueError("device must be a cuda device, but is ", device);
  }
  cuda_runtime().check_device(device);
  return device;
}

/// For destructors. Going back fails only once CUDA is unusable, which the next call reports.
template <class Restore>
void restore_quietly(const Restore& restore) noexcept {
  try {
    restore();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

bool is_available() noexcept { return device_count() > 0; }

int device_count() noexcept {
  DeviceRuntime* runtime = detail::find_usable_runtime(Backend::Cuda);
  return runtime != nullptr ? runtime->device_count() : 0;
}

Device current_device() { return cuda_runtime().current_device(); }

void set_device(Device device) { cuda_runtime().set_device(checked(device)); }

DeviceGuard::DeviceGuard(Device device) : before_(current_device()) { set_device(device); }

DeviceGuard::~DeviceGuard() {
  restore_quietly([this] { set_device(before_); });
}

Stream::Stream(Device device) : id_(cuda_runtime().side_stream(checked(device))) {}

Stream::Stream(Device device, void* handle) : id_{checked(device), handle} {
  const auto value = reinterpret_cast<uintptr_t>(handle);
  if (value == kLegacyStream) id_.handle = nullptr;
  if (value == kPerThreadStream) {
    throw ValueError("handle must name one stream, but is 2, which names another in each thread");
  }
}

void Stream::wait_stream(const Stream& other) const { cuda_runtime().wait_stream(id_, other); }

void Stream::synchronize() const { cuda_runtime().synchronize(id_); }

Stream current_stream(Device device) {
  return {device, cuda_runtime().current_stream(checked(device)).handle};
}

StreamGuard::StreamGuard(const Stream& stream)
    : device_(stream.device()), before_(current_stream(stream.device())) {
  cuda_runtime().set_stream(stream);
}

StreamGuard::~StreamGuard() {
  restore_quietly([this] { cuda_runtime().set_stream(before_); });
}

void synchronize(Device device) { cuda_runtime().synchronize(checked(device)); }

void record_stream(const Tensor& tensor, const Stream& stream) {
  if (tensor.device().backend() != Backend::Cuda) {
    throw ValueError("record_stream: tensor must be on cuda, but is ", describe(tensor));
  }
  if (tensor.impl().storage->allocator != nullptr) cuda_runtime().record_stream(tensor, stream);
}

size_t memory_allocated(Device device) {
  return cuda_runtime().memory_use(checked(device)).allocated;
}

size_t memory_reserved(Device device) {
  return cuda_runtime().memory_use(checked(device)).reserved;
}

void empty_cache() { cuda_runtime().empty_cache(); }

}  // namespace cuda
}  // namespace opsmith
