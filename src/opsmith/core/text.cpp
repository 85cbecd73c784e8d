#include <opsmith/core/text.h>

#include <charconv>

namespace opsmith {

std::string to_string(IntList values) { return detail::concat("[", detail::join(values), "]"); }

std::string to_string(FloatList values) { return detail::concat("[", detail::join(values), "]"); }

std::string detail::shortest_decimal(double value) {
  char digits[32];
  std::string text(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
  const bool reads_as_integer = text.find_first_not_of("-0123456789") == std::string::npos;
  return reads_as_integer ? text + ".0" : text;
}

std::string detail::join_parts(std::initializer_list<TextPart> parts) {
  std::string text;
  for (const TextPart& part : parts) {
    text += part.str();
  }
  return text;
}

}  // namespace opsmith
