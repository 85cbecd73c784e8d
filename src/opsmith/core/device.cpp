#include <opsmith/core/backend.h>
#include <opsmith/core/device.h>
#include <opsmith/core/device_runtime.h>
#include <opsmith/core/error.h>

#include <charconv>

namespace opsmith {
namespace {

bool has_one_device(Backend backend) { return backend == Backend::Cpu || backend == Backend::Meta; }

/// A back end that cannot be used may still be named. Its first tensor then gives the reason.
Device current_device_of(Backend backend) {
  DeviceRuntime* runtime = detail::find_usable_runtime(backend);
  return runtime != nullptr ? runtime->current_device() : Device(backend);
}

}  // namespace

Device Device::parse(std::string_view text) {
  const size_t colon = text.find(':');
  const Backend backend = find_backend(text.substr(0, colon));
  if (colon == std::string_view::npos) return current_device_of(backend);

  uint8_t index = 0;
  const char* end = text.data() + text.size();
  const auto [stop, status] = std::from_chars(text.data() + colon + 1, end, index);
  const int last = has_one_device(backend) ? 0 : UINT8_MAX;
  if (status != std::errc() || stop != end || index > last) {
    throw ValueError("the index of device \"", text, "\" must be a number in [0, ", last, "]");
  }
  return {backend, index};
}

std::string to_string(Device device) {
  if (has_one_device(device.backend())) return to_string(device.backend());
  return detail::concat(device.backend(), ":", device.index());
}

}  // namespace opsmith
