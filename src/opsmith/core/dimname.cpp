#include <opsmith/core/dimname.h>
#include <opsmith/core/error.h>

#include <algorithm>
#include <mutex>
#include <set>

namespace opsmith {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Every byte of a non-ASCII character counts as a letter.
bool is_letter(char c) {
  return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && is_letter(text[0]) &&
         std::ranges::all_of(text, [](char c) { return is_letter(c) || is_digit(c); });
}

}  // namespace

const char* Dimname::intern(std::string_view text) {
  if (!is_identifier(text)) {
    throw ValueError("a dimension's name must be an identifier, but is \"", text, "\"");
  }
  static std::mutex mutex;
  static auto& names = *new std::set<std::string, std::less<>>;  // tensors may outlive statics
  const std::lock_guard lock(mutex);
  auto found = names.find(text);
  if (found == names.end()) found = names.emplace(text).first;
  return found->c_str();
}

std::string to_string(Dimname name) { return name.is_named() ? std::string(name.text()) : "None"; }

std::string to_string(DimnameList names) { return detail::concat("[", detail::join(names), "]"); }

}  // namespace opsmith
