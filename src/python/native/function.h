// The Python objects that stand for ops.
#pragma once

#include "binder.h"

namespace opsmith::python {

/// A callable that binds to an instance, unless the set's style is Function.
nb::object make_function(OverloadSet set);

}  // namespace opsmith::python
