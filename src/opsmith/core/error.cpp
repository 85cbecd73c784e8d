#include <opsmith/core/error.h>
#include <opsmith/core/late_error.h>

namespace opsmith {

Error::Error(Joined, std::initializer_list<detail::TextPart> parts)
    : std::runtime_error(detail::join_parts(parts)) {}

void Error::add_context(std::string_view context) {
  if (dynamic_cast<const detail::Late*>(this) != nullptr) return;
  const std::string prefix = std::string(context) + ": ";
  std::string_view message = what();
  // The name of a private op means nothing to whoever called the op that uses it.
  if (const size_t space = message.find(' ');
      message.starts_with('_') && space != std::string_view::npos && message[space - 1] == ':') {
    message.remove_prefix(space + 1);
  }
  std::string text = message.starts_with(prefix) ? "" : prefix;
  std::runtime_error::operator=(std::runtime_error(text.append(message)));
}

// Defined here so that every library shares one type_info for each.
Error::~Error() = default;
ValueError::~ValueError() = default;
TypeError::~TypeError() = default;
IndexError::~IndexError() = default;
MemoryError::~MemoryError() = default;
detail::Late::~Late() = default;

}  // namespace opsmith
