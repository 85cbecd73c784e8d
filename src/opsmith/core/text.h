// Joins values into messages without <sstream> or <format>, which are slow to compile.
#pragma once

#include <opsmith/core/export.h>
#include <opsmith/core/list.h>

#include <optional>
#include <string>
#include <string_view>

namespace opsmith {

OPSMITH_API std::string to_string(IntList values);
OPSMITH_API std::string to_string(FloatList values);

namespace detail {

/// The shortest text that reads back as `value`.
OPSMITH_API std::string shortest_decimal(double value);

template <class T>
std::string text_of(const T& value) {
  if constexpr (std::same_as<T, bool>) {
    return value ? "True" : "False";
  } else if constexpr (std::integral<T>) {
    return std::to_string(value);
  } else if constexpr (std::floating_point<T>) {
    return shortest_decimal(value);
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (requires { value.has_value(); }) {
    return value.has_value() ? text_of(*value) : "None";
  } else {
    using opsmith::to_string;
    return to_string(value);
  }
}

/// One part of a message, formatted only when the parts are joined. This keeps the code at each
/// `throw` to a few stores.
class TextPart {
 public:
  TextPart(const char* text) : value_(text) {}

  template <class T>
  TextPart(const T& value)
      : value_(&value), format_([](const void* p) { return text_of(*static_cast<const T*>(p)); }) {}

  std::string str() const {
    return format_ != nullptr ? format_(value_) : static_cast<const char*>(value_);
  }

 private:
  const void* value_;
  std::string (*format_)(const void*) = nullptr;
};

OPSMITH_API std::string join_parts(std::initializer_list<TextPart> parts);

template <class... Parts>
std::string concat(const Parts&... parts) {
  return join_parts({TextPart(parts)...});
}

/// The text of each item, with `separator` between them.
template <class Items>
std::string join(const Items& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += text_of(item);
    first = false;
  }
  return text;
}

}  // namespace detail
}  // namespace opsmith
