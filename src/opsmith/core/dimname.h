// The name of a tensor's dimension.
#pragma once

#include <opsmith/core/text.h>

namespace opsmith {

/// An interned identifier, so copying and comparing cost a word. The default is "no name".
class OPSMITH_API Dimname {
 public:
  constexpr Dimname() = default;

  /// A template, so that the literal 0 does not pass for a null string.
  template <class Text>
    requires(std::convertible_to<const Text&, std::string_view> && !std::is_null_pointer_v<Text>)
  Dimname(const Text& text) : text_(intern(text)) {}

  constexpr bool is_named() const { return text_ != nullptr; }

  /// Empty if there is no name.
  std::string_view text() const { return is_named() ? text_ : ""; }

  friend constexpr bool operator==(Dimname, Dimname) = default;

 private:
  static const char* intern(std::string_view text);

  const char* text_ = nullptr;
};

using DimnameList = List<Dimname>;

OPSMITH_API std::string to_string(Dimname name);
OPSMITH_API std::string to_string(DimnameList names);

}  // namespace opsmith
