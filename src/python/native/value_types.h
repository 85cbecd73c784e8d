// The Python classes of dtypes, devices and memory formats.
#pragma once

#include "bindings.h"

namespace opsmith::python {

extern nb::handle dtype_class;
extern nb::handle device_class;
extern nb::handle memory_format_class;

}  // namespace opsmith::python
