#include <opsmith/observers/quoting.h>

#include <bit>

namespace opsmith::detail {
namespace {

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

struct Character {
  char32_t code;
  size_t length;  // 0 if the bytes are not UTF-8
};

Character first_character(std::string_view text) {
  constexpr char32_t kLowestByLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return {lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return {};
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!is_continuation(byte)) return {};
    code = code << 6 | (byte & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kLowestByLength[length] || code > 0x10FFFF || is_surrogate) return {};
  return {code, length};
}

std::string hex(char byte) {
  constexpr char kDigits[] = "0123456789abcdef";
  return {kDigits[byte >> 4 & 0xF], kDigits[byte & 0xF]};
}

/// Both languages escape a quote and a backslash alike. `special(code, bytes)` spells the rest.
template <class Special>
std::string escape(std::string_view text, Special special) {
  std::string escaped;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (length == 0) {
      escaped += "\\\\x" + hex(text[0]);
    } else if (code == '"' || code == '\\') {
      escaped += {'\\', text[0]};
    } else {
      escaped += special(code, text.substr(0, length));
    }
    text.remove_prefix(length != 0 ? length : 1);
  }
  return escaped;
}

std::string spell_for_json(char32_t code, std::string_view bytes) {
  return code < ' ' ? "\\u00" + hex(bytes[0]) : std::string(bytes);
}

std::string spell_for_dot(char32_t code, std::string_view bytes) {
  if (code == '&') return "&amp;";  // Graphviz reads entities in every label
  const bool is_control = code < ' ' || (code >= 0x7F && code < 0xA0);
  const bool spoils_svg = code == 0xFFFE || code == 0xFFFF;
  if (!is_control && !spoils_svg) return std::string(bytes);
  std::string spelled;
  for (const char byte : bytes) {
    spelled += "\\\\x" + hex(byte);
  }
  return spelled;
}

}  // namespace

std::string quote_for_json(std::string_view text) {
  return '"' + escape(text, spell_for_json) + '"';
}

std::string escape_for_dot(std::string_view text) { return escape(text, spell_for_dot); }

std::string shorten(std::string text, size_t limit) {
  if (text.size() <= limit) return text;
  while (limit > 0 && is_continuation(text[limit])) {
    --limit;
  }
  text.resize(limit);
  return text + "...";
}

}  // namespace opsmith::detail
