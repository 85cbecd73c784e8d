// The one binder that serves every op of every library, driven by the generated tables.
#pragma once

#include "overload.h"

namespace opsmith::python {

/// Everything that one Python name calls.
struct OverloadSet {
  enum class Style : uint8_t {
    Function,
    Method,
    Operator,  // a method that gives NotImplemented if nothing fits, so that Python asks the other
  };

  std::string name;
  Style style = Style::Function;
  std::vector<Overload> overloads;
};

/// Whether the call is worth releasing the GIL for.
bool is_long_call(const Op& op, List<Value> arguments);

/// Calls the first overload that the arguments fit.
nb::object call_first_fit(const OverloadSet& set, const Arguments& arguments);

}  // namespace opsmith::python
