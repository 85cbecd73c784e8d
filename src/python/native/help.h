// What help() and inspect.signature() show of an op.
#pragma once

#include "binder.h"

namespace opsmith::python {

/// Each overload's signature and doc.
std::string docstring(const OverloadSet& set);

/// The parameters in Python's syntax, or "(*args, **kwargs)" if there are several overloads.
std::string text_signature(const OverloadSet& set);

}  // namespace opsmith::python
