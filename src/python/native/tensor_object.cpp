#include "tensor_object.h"

#include <structmember.h>

#include "errors.h"

namespace opsmith::python {
namespace {

constexpr const char* kDoc =
    "A strided array. opsmith.tensor, opsmith.from_dlpack and the ops make them.";

void deallocate(PyObject* object) {
  auto* self = reinterpret_cast<TensorObject*>(object);
  if (self->weak_references != nullptr) PyObject_ClearWeakRefs(object);
  self->tensor.~Tensor();
  PyObject_Free(object);
  tensor_class().dec_ref();
}

PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references), READONLY, nullptr},
    {},
};

PyType_Slot slots[] = {
    {Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
    {Py_tp_members, members},
    {Py_tp_doc, const_cast<char*>(kDoc)},
    {},
};

PyType_Spec spec = {"opsmith.Tensor", sizeof(TensorObject), 0,
                    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

}  // namespace

PyTypeObject* tensor_type = nullptr;

nb::object wrap(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  auto* self = static_cast<TensorObject*>(PyObject_Malloc(sizeof(TensorObject)));
  if (self == nullptr) throw std::bad_alloc();
  new (&self->tensor) Tensor(std::move(tensor));
  self->weak_references = nullptr;
  return nb::steal(PyObject_Init(&self->head, tensor_type));
}

void bind_tensor_object(nb::module_& module) {
  tensor_type = reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
  module.attr("Tensor") = tensor_class();
}

}  // namespace opsmith::python
