#include <opsmith/core/dimname.h>
#include <opsmith/core/error.h>
#include <opsmith/core/forks.h>
#include <opsmith/core/lifetime.h>

#include <algorithm>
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

/// Every name so far. None is ever freed, so their total is bounded.
class Names {
 public:
  const char* intern(std::string_view text) {
    const std::lock_guard lock(mutex_);
    if (const auto found = names_.find(text); found != names_.end()) return found->c_str();
    const size_t bytes = text.size() + kBytesPerName;
    if (bytes > kMaxBytes - bytes_) {
      throw ValueError("a process keeps every name of a dimension, and a new one of ", text.size(),
                       " bytes would take them over ", kMaxBytes >> 20, " MiB");
    }
    const char* kept = names_.emplace(text).first->c_str();
    bytes_ += bytes;
    return kept;
  }

 private:
  static constexpr size_t kMaxBytes = size_t{16} << 20;
  static constexpr size_t kBytesPerName = 96;  // about what the set adds to the text

  detail::BriefMutex<> mutex_;
  std::set<std::string, std::less<>> names_;
  size_t bytes_ = 0;
};

}  // namespace

const char* Dimname::intern(std::string_view text) {
  if (!is_identifier(text)) {
    throw ValueError("a dimension's name must be an identifier, but is \"", text, "\"");
  }
  return detail::process_wide<Names>().intern(text);
}

std::string to_string(Dimname name) { return name.is_named() ? std::string(name.text()) : "None"; }

std::string to_string(DimnameList names) { return detail::concat("[", detail::join(names), "]"); }

}  // namespace opsmith
