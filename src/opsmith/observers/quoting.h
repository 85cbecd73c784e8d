// Any bytes as a string of JSON or of Graphviz's DOT. Those that are not UTF-8 become "\xNN".
#pragma once

#include <string>
#include <string_view>

namespace opsmith::detail {

std::string quote_for_json(std::string_view text);

/// One line of a label, without the quotes. Control characters become "\xNN" too.
std::string escape_for_dot(std::string_view text);

/// The start of a text that is over `limit` bytes long, and "...". It splits no character.
std::string shorten(std::string text, size_t limit);

}  // namespace opsmith::detail
