#include "help.h"

#include <cmath>

#include "convert.h"

namespace opsmith::python {
namespace {

/// inspect reads only literals, so any other default shows as "...".
std::string default_text(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::DType:
    case Value::Kind::Device:
    case Value::Kind::MemoryFormat:
      return "...";
    case Value::Kind::Float:
      if (!std::isfinite(value.as<double>())) return "...";
      [[fallthrough]];
    default:
      return nb::cast<nb::str>(nb::builtins()["ascii"](to_python(value))).c_str();
  }
}

}  // namespace

std::string docstring(const OverloadSet& set) {
  std::vector<std::string> paragraphs;
  if (set.overloads[0].form() == Form::InPlace) {
    paragraphs.push_back(detail::concat("Like ", set.overloads[0].op().name,
                                        ", but writes to its first argument and returns that."));
  }
  for (const Overload& overload : set.overloads) {
    const Op& op = overload.op();
    paragraphs.push_back(detail::concat(op.signature, *op.doc != '\0' ? "\n    " : "", op.doc));
  }
  return detail::join(paragraphs, "\n\n");
}

std::string text_signature(const OverloadSet& set) {
  if (set.overloads.size() > 1) return "(*args, **kwargs)";
  const Overload& overload = set.overloads[0];
  std::vector<std::string> parts;
  bool keyword_only = false;
  const auto add = [&](std::string part, bool is_keyword_only) {
    if (is_keyword_only && !std::exchange(keyword_only, true)) parts.emplace_back("*");
    parts.push_back(std::move(part));
  };
  for (const uint8_t index : overload.order()) {
    const Parameter& parameter = overload.op().arguments[index];
    std::string part = parameter.name;
    if (parameter.make_default != nullptr) part += "=" + default_text(parameter.make_default());
    add(part, parameter.keyword_only);
  }
  if (overload.takes_out()) add("out=None", true);
  return detail::concat("(", detail::join(parts), ")");
}

}  // namespace opsmith::python
