#include "function.h"

#include <nanobind/stl/string.h>
#include <structmember.h>

#include "errors.h"
#include "help.h"

namespace opsmith::python {
namespace {

struct FunctionObject {
  PyObject head;
  vectorcallfunc vectorcall;
  OverloadSet* set;
};

PyTypeObject* function_type = nullptr;
PyTypeObject* method_type = nullptr;
nb::handle bound_method_class;

const OverloadSet& set_of(PyObject* self) { return *reinterpret_cast<FunctionObject*>(self)->set; }

PyObject* call(PyObject* self, PyObject* const* values, size_t count, PyObject* keywords) {
  const Arguments arguments{values, count & ~PY_VECTORCALL_ARGUMENTS_OFFSET, keywords};
  return for_python([&] { return call_first_fit(set_of(self), arguments); });
}

void deallocate(PyObject* self) {
  const nb::object type = nb::steal(reinterpret_cast<PyObject*>(Py_TYPE(self)));
  delete reinterpret_cast<FunctionObject*>(self)->set;
  PyObject_Free(self);
}

/// A function in a class stays unbound, like a builtin. Having this slot makes it a routine to
/// help().
PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  if (instance == nullptr || Py_TYPE(self) == function_type) return Py_NewRef(self);
  return PyObject_CallFunctionObjArgs(bound_method_class.ptr(), self, instance, nullptr);
}

std::string short_name(const OverloadSet& set) { return set.name; }

std::string qualified_name(const OverloadSet& set) {
  return set.style == OverloadSet::Style::Function ? set.name : "Tensor." + set.name;
}

std::string representation(const OverloadSet& set) {
  return detail::concat("<op ", set.overloads[0].op().library, ".", qualified_name(set), ">");
}

template <std::string (*kText)(const OverloadSet&)>
PyObject* get_text(PyObject* self, void* /*closure*/) {
  return for_python([&] { return nb::cast(kText(set_of(self))); });
}

PyObject* repr(PyObject* self) { return get_text<representation>(self, nullptr); }

/// To pickle and copy, a name means "the global of that name".
PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return get_text<qualified_name>(self, nullptr);
}

PyGetSetDef properties[] = {
    {"__name__", get_text<short_name>, nullptr, nullptr, nullptr},
    {"__qualname__", get_text<qualified_name>, nullptr, nullptr, nullptr},
    {"__doc__", get_text<docstring>, nullptr, nullptr, nullptr},
    {"__text_signature__", get_text<text_signature>, nullptr, nullptr, nullptr},
    {},
};

PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};

PyMemberDef members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, vectorcall), READONLY, nullptr},
    {},
};

PyType_Slot slots[] = {
    {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
    {Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
    {Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)},
    {Py_tp_repr, reinterpret_cast<void*>(repr)},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {},
};

PyTypeObject* make_type(const char* name, unsigned flags) {
  flags |= Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE |
           Py_TPFLAGS_DISALLOW_INSTANTIATION;
  PyType_Spec spec{name, sizeof(FunctionObject), 0, flags, slots};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
}

}  // namespace

nb::object make_function(OverloadSet set) {
  PyTypeObject* type = set.style == OverloadSet::Style::Function ? function_type : method_type;
  nb::object function = checked(PyType_GenericAlloc(type, 0));
  auto* self = reinterpret_cast<FunctionObject*>(function.ptr());
  self->vectorcall = call;
  self->set = new OverloadSet(std::move(set));
  return function;
}

void bind_function() {
  function_type = make_type("opsmith.OpFunction", 0);
  // With this flag, `t.add(u)` is called without making a bound method.
  method_type = make_type("opsmith.OpMethod", Py_TPFLAGS_METHOD_DESCRIPTOR);
  bound_method_class = nb::getattr(nb::module_::import_("types"), "MethodType").release();
}

}  // namespace opsmith::python
