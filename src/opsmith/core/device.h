// Where a tensor lives: a back end, and which of its devices.
#pragma once

#include <opsmith/core/text.h>

namespace opsmith {

/// A back end's column in the dispatch table. register_backend hands out those after Cuda.
enum class Backend : uint8_t { Cpu, Meta, Cuda };

inline constexpr size_t kMaxBackends = 16;

OPSMITH_API std::string to_string(Backend backend);

class OPSMITH_API Device {
 public:
  constexpr Device(Backend backend = Backend::Cpu, uint8_t index = 0)
      : backend_(backend), index_(index) {}

  /// Reads "cpu", "meta" or a registered back end's name, with an optional ":index".
  template <class Text>
    requires(std::convertible_to<const Text&, std::string_view> && !std::is_null_pointer_v<Text>)
  Device(const Text& text) : Device(parse(text)) {}

  constexpr Backend backend() const { return backend_; }
  constexpr int index() const { return index_; }
  constexpr bool is_cpu() const { return backend_ == Backend::Cpu; }
  constexpr bool is_meta() const { return backend_ == Backend::Meta; }

  friend constexpr bool operator==(Device, Device) = default;

 private:
  static Device parse(std::string_view text);

  Backend backend_;
  uint8_t index_;
};

inline constexpr Device kCpu{Backend::Cpu};

/// Tensors here have shapes, strides and dtypes but no data, so ops only run their shape rules.
inline constexpr Device kMeta{Backend::Meta};

OPSMITH_API std::string to_string(Device device);

}  // namespace opsmith
