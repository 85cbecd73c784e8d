// C++ exceptions as Python's.
#pragma once

#include "bindings.h"

namespace opsmith::python {

/// Sets Python's error from the exception being handled.
void set_python_error() noexcept;

/// Runs `body` for a slot of the C API: its new reference, or null with the error set.
template <class Body>
PyObject* for_python(const Body& body) {
  try {
    return body().release().ptr();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

/// Owns what a function of the C API returned, or throws the error that it set.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace opsmith::python
