#include <opsmith/core/error.h>

namespace opsmith {

Error::Error(Joined, std::initializer_list<detail::TextPart> parts)
    : std::runtime_error(detail::join_parts(parts)) {}

void Error::add_context(std::string_view context) {
  const std::string prefix = std::string(context) + ": ";
  if (std::string_view(what()).starts_with(prefix)) return;
  std::runtime_error::operator=(std::runtime_error(prefix + what()));
}

// Defined here so that every library shares one type_info for each.
Error::~Error() = default;
ValueError::~ValueError() = default;
TypeError::~TypeError() = default;
IndexError::~IndexError() = default;
MemoryError::~MemoryError() = default;

}  // namespace opsmith
