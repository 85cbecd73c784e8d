// The parts of the module, in the order in which they are added to it.
#pragma once

#include <nanobind/nanobind.h>

namespace opsmith::python {

namespace nb = nanobind;

void bind_errors();
void bind_value_types(nb::module_& module);
void bind_tensor_object(nb::module_& module);
void bind_tensor_methods();
void bind_indexing();
void bind_import(nb::module_& module);
void bind_export();
void bind_function();
void bind_library(nb::module_& module);
void bind_autocast(nb::module_& module);
void bind_autograd(nb::module_& module);
void bind_observe(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_descriptions(nb::module_& module);
void bind_torch_calls(nb::module_& module);
void bind_torch_gradients(nb::module_& module);

}  // namespace opsmith::python
