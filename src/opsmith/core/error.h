// The exceptions that opsmith throws. Each becomes the Python exception of the same name.
#pragma once

#include <opsmith/core/text.h>

#include <stdexcept>

namespace opsmith {

/// The message is the parts, joined: `throw ValueError("dim ", dim, " is repeated in ", dims)`.
/// Shape rules and kernels leave out the op's name; the dispatcher puts it in front.
class OPSMITH_API Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const char* first, const Parts&... rest)
      : Error(Joined{}, {first, detail::TextPart(rest)...}) {}

  template <class... Parts>
  explicit Error(const std::string& first, const Parts&... rest) : Error(first.c_str(), rest...) {}

  ~Error() override;

  /// Puts "`context`: " in front of the message, unless it is there already.
  void add_context(std::string_view context);

 private:
  struct Joined {};
  Error(Joined, std::initializer_list<detail::TextPart> parts);
};

/// An argument has the right type but a wrong value or shape.
class OPSMITH_API ValueError : public Error {
 public:
  using Error::Error;
  ~ValueError() override;
};

/// An argument has a wrong type or dtype, or a call fits no overload.
class OPSMITH_API TypeError : public Error {
 public:
  using Error::Error;
  ~TypeError() override;
};

/// A dimension or an index is out of range.
class OPSMITH_API IndexError : public Error {
 public:
  using Error::Error;
  ~IndexError() override;
};

/// A tensor's memory could not be allocated.
class OPSMITH_API MemoryError : public Error {
 public:
  using Error::Error;
  ~MemoryError() override;
};

}  // namespace opsmith
