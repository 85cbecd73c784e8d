#include <opsmith/dispatch/op.h>

#include <algorithm>

namespace opsmith {
namespace {

struct Spelling {
  std::string_view text;
  Policy policy;
};

/// The usual name of each policy comes before its other spellings.
constexpr Spelling kSpellings[] = {
    {"none", Policy::None},
    {"fp16", Policy::Fp16},
    {"fp32", Policy::Fp32},
    {"promote", Policy::Promote},
    {"set_dtype", Policy::SetDtype},
    {"append_dtype", Policy::AppendDtype},
    {"banned", Policy::Banned},
    {"lower_precision_fp", Policy::Fp16},
    {"set-dtype", Policy::SetDtype},
    {"fp32_set_opt_dtype", Policy::SetDtype},
    {"fp32_append_dtype", Policy::AppendDtype},
};

}  // namespace

std::string to_string(Policy policy) {
  return std::string(std::ranges::find(kSpellings, policy, &Spelling::policy)->text);
}

Policy parse_policy(std::string_view text) {
  const auto* found = std::ranges::find(kSpellings, text, &Spelling::text);
  if (found == std::end(kSpellings)) {
    throw ValueError("unknown autocast policy \"", text,
                     "\"; expected fp16, fp32, promote, set_dtype, append_dtype, none or banned");
  }
  return found->policy;
}

std::string type_name(const Parameter& parameter) {
  constexpr const char* kNames[] = {"Tensor", "Scalar",     "int",    "float",   "bool",
                                    "str",    "ScalarType", "Device", "Dimname", "MemoryFormat"};
  std::string text = kNames[static_cast<size_t>(parameter.type)];
  if (parameter.is_list) {
    text += parameter.repeat != 0 ? detail::concat("[", parameter.repeat, "]") : "[]";
  }
  return parameter.optional ? text + "?" : text;
}

std::string qualified_name(const Op& op) {
  std::string text = op.name;
  if (std::string_view(op.library) != "opsmith") text = detail::concat(op.library, "::", text);
  return *op.overload != '\0' ? text + "." + op.overload : text;
}

}  // namespace opsmith
