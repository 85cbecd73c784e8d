// Taking other libraries' arrays through DLPack.
#pragma once

#include "tensor_object.h"

namespace opsmith::python {

bool has_dlpack(nb::handle object);

/// A tensor over the memory of another library's array.
Tensor import_array(nb::handle array);

/// `object` is an opsmith.Tensor or has DLPack.
inline Tensor to_tensor(nb::handle object) {
  return is_tensor(object) ? unwrap(object) : import_array(object);
}

}  // namespace opsmith::python
