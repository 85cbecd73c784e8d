// Python objects as the values that a schema names, and back.
#pragma once

#include <opsmith/dispatch/op.h>

#include "tensor_object.h"

namespace opsmith::python {

/// What an object can stand for. NumPy's scalars count as numbers, and its 0-d arrays as arrays.
enum class Kind : uint8_t {
  Tensor,
  Array,  // of another library, with DLPack
  None,
  Bool,
  Int,
  Float,
  String,
  DType,
  Device,
  MemoryFormat,
  Sequence,  // a list or a tuple
  Other,
};

Kind kind_of(nb::handle object);

/// Whether `object` has the parameter's type. This converts nothing, so a miss is cheap.
bool fits(const Parameter& parameter, nb::handle object);

/// `object`, which fits, as the parameter's type. Throws for a value that the type cannot hold.
Value to_value(const Parameter& parameter, nb::handle object);

/// Each of these takes an object of the right kind.
int64_t to_int(nb::handle object);
Scalar to_scalar(nb::handle object);
std::string_view to_text(nb::handle object);

nb::object to_python(const Value& value);

template <class T>
nb::tuple to_tuple(List<T> values) {
  nb::list items;
  for (const T& value : values) {
    items.append(to_python(Value(value)));
  }
  return nb::tuple(items);
}

/// The object's type for a message, such as "float" or "list of int and str".
std::string describe_type(nb::handle object);

}  // namespace opsmith::python
