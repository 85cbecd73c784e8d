#include "convert.h"

#include <algorithm>

#include "errors.h"
#include "import_array.h"
#include "value_types.h"

namespace opsmith::python {
namespace {

bool is_instance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

struct NumpyClasses {
  nb::handle ndarray, generic, boolean, floating;
};

/// Null until the program has imported NumPy, before which no object can be of its classes.
const NumpyClasses* numpy_classes() {
  static NumpyClasses classes;
  if (!classes.ndarray.is_valid()) {
    const nb::handle numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
    if (!numpy.is_valid() || !nb::hasattr(numpy, "floating")) return nullptr;
    const auto keep = [&](const char* name) { return nb::getattr(numpy, name).release(); };
    classes = {keep("ndarray"), keep("generic"), keep("bool_"), keep("floating")};
  }
  return &classes;
}

Kind kind_of_uncommon(nb::handle object) {
  PyObject* pointer = object.ptr();
  if (const NumpyClasses* numpy = numpy_classes()) {
    if (is_instance(object, numpy->ndarray)) return Kind::Array;
    if (is_instance(object, numpy->boolean)) return Kind::Bool;
    if (is_instance(object, numpy->floating)) return Kind::Float;
    if (is_instance(object, numpy->generic) && PyIndex_Check(pointer) != 0) return Kind::Int;
  }
  if (PyFloat_Check(pointer)) return Kind::Float;
  if (PyUnicode_Check(pointer)) return Kind::String;
  if (PyList_Check(pointer) || PyTuple_Check(pointer)) return Kind::Sequence;
  if (has_dlpack(object)) return Kind::Array;  // before Int, since arrays have __index__ too
  return PyIndex_Check(pointer) != 0 ? Kind::Int : Kind::Other;
}

bool fits_single(BaseType type, Kind kind) {
  switch (type) {
    case BaseType::Tensor:
      return kind == Kind::Tensor || kind == Kind::Array;
    case BaseType::Scalar:
      return kind == Kind::Bool || kind == Kind::Int || kind == Kind::Float;
    case BaseType::Int:
      return kind == Kind::Int;
    case BaseType::Float:
      return kind == Kind::Int || kind == Kind::Float;
    case BaseType::Bool:
      return kind == Kind::Bool;
    case BaseType::String:
    case BaseType::Dimname:
      return kind == Kind::String;
    case BaseType::DType:
      return kind == Kind::DType;
    case BaseType::Device:
      return kind == Kind::Device || kind == Kind::String;
    case BaseType::MemoryFormat:
      break;
  }
  return kind == Kind::MemoryFormat;
}

/// A list's items as a tuple, since converting one may run Python code that changes the list.
nb::tuple items_of(nb::handle sequence) {
  return nb::steal<nb::tuple>(checked(PySequence_Tuple(sequence.ptr())).release());
}

double to_float(nb::handle object) {
  const double value = PyFloat_AsDouble(object.ptr());
  if (value != -1.0 || PyErr_Occurred() == nullptr) return value;
  if (PyErr_ExceptionMatches(PyExc_OverflowError) == 0) throw nb::python_error();
  PyErr_Clear();
  throw ValueError("the int is too large for a float");
}

bool to_bool(nb::handle object) {
  const int truth = PyObject_IsTrue(object.ptr());
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}

Dimname to_dimname(nb::handle object) { return to_text(object); }

Value to_single(BaseType type, nb::handle object) {
  switch (type) {
    case BaseType::Tensor:
      return to_tensor(object);
    case BaseType::Scalar:
      return to_scalar(object);
    case BaseType::Int:
      return to_int(object);
    case BaseType::Float:
      return to_float(object);
    case BaseType::Bool:
      return to_bool(object);
    case BaseType::String:
      return to_text(object);
    case BaseType::DType:
      return nb::cast<DType>(object);
    case BaseType::Device:
      return object.type().is(device_class) ? nb::cast<Device>(object) : Device(to_text(object));
    case BaseType::Dimname:
      return to_dimname(object);
    case BaseType::MemoryFormat:
      break;
  }
  return nb::cast<MemoryFormat>(object);
}

template <class T>
Value to_list(const Parameter& parameter, nb::handle object, T (*convert)(nb::handle)) {
  if (kind_of(object) != Kind::Sequence) return std::vector<T>(parameter.repeat, convert(object));
  const nb::tuple items = items_of(object);
  std::vector<T> values;
  values.reserve(items.size());
  for (const nb::handle item : items) {
    values.push_back(convert(item));
  }
  return values;
}

template <class T>
nb::object list_to_python(const Value& value) {
  return nb::list(to_tuple(value.as<List<T>>()));
}

nb::object text_to_python(std::string_view text) { return nb::str(text.data(), text.size()); }

std::string class_name(nb::handle object) {
  if (object.is_none()) return "None";
  const nb::str module(nb::getattr(object.type(), "__module__", nb::none()));
  const nb::str name(nb::getattr(object.type(), "__name__"));
  if (to_text(module) == "builtins") return name.c_str();
  return detail::concat(module.c_str(), ".", name.c_str());
}

}  // namespace

Kind kind_of(nb::handle object) {
  const PyTypeObject* type = Py_TYPE(object.ptr());
  if (type == tensor_type) return Kind::Tensor;
  if (type == &PyLong_Type) return Kind::Int;
  if (type == &PyFloat_Type) return Kind::Float;
  if (type == &PyBool_Type) return Kind::Bool;
  if (type == &PyList_Type || type == &PyTuple_Type) return Kind::Sequence;
  if (type == &PyUnicode_Type) return Kind::String;
  if (object.is_none()) return Kind::None;
  if (object.type().is(dtype_class)) return Kind::DType;
  if (object.type().is(device_class)) return Kind::Device;
  if (object.type().is(memory_format_class)) return Kind::MemoryFormat;
  return kind_of_uncommon(object);
}

bool fits(const Parameter& parameter, nb::handle object) {
  const Kind kind = kind_of(object);
  if (kind == Kind::None) return parameter.optional;
  if (!parameter.is_list) return fits_single(parameter.type, kind);
  if (kind != Kind::Sequence) return parameter.repeat != 0 && fits_single(parameter.type, kind);
  for (const nb::handle item : items_of(object)) {
    if (!fits_single(parameter.type, kind_of(item))) return false;
  }
  return true;
}

Value to_value(const Parameter& parameter, nb::handle object) {
  if (object.is_none()) return {};
  if (!parameter.is_list) return to_single(parameter.type, object);
  switch (parameter.type) {
    case BaseType::Int:
      return to_list(parameter, object, to_int);
    case BaseType::Float:
      return to_list(parameter, object, to_float);
    case BaseType::Dimname:
      return to_list(parameter, object, to_dimname);
    default:
      return to_list(parameter, object, to_tensor);
  }
}

int64_t to_int(nb::handle object) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow != 0) {
    throw ValueError("an int must fit in 64 bits, but this one is ",
                     overflow > 0 ? "above 2**63 - 1" : "below -2**63");
  }
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Scalar to_scalar(nb::handle object) {
  const Kind kind = kind_of(object);
  if (kind == Kind::Bool) return to_bool(object);
  return kind == Kind::Int ? Scalar(to_int(object)) : Scalar(to_float(object));
}

std::string_view to_text(nb::handle object) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) {
    if (PyErr_ExceptionMatches(PyExc_UnicodeEncodeError) == 0) throw nb::python_error();
    PyErr_Clear();
    throw ValueError("must be valid Unicode");
  }
  return {text, static_cast<size_t>(size)};
}

nb::object to_python(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::None:
      break;
    case Value::Kind::Bool:
      return nb::bool_(value.as<bool>());
    case Value::Kind::Int:
      return nb::int_(value.as<int64_t>());
    case Value::Kind::Float:
      return nb::float_(value.as<double>());
    case Value::Kind::DType:
      return nb::cast(value.as<DType>());
    case Value::Kind::Device:
      return nb::cast(value.as<Device>());
    case Value::Kind::Dimname:
      if (!value.as<Dimname>().is_named()) break;
      return text_to_python(value.as<Dimname>().text());
    case Value::Kind::MemoryFormat:
      return nb::cast(value.as<MemoryFormat>());
    case Value::Kind::Tensor:
      return wrap(value.as<Tensor>());
    case Value::Kind::String:
      return text_to_python(value.as<std::string_view>());
    case Value::Kind::IntList:
      return list_to_python<int64_t>(value);
    case Value::Kind::FloatList:
      return list_to_python<double>(value);
    case Value::Kind::DimnameList:
      return list_to_python<Dimname>(value);
    case Value::Kind::TensorList:
      return list_to_python<Tensor>(value);
  }
  return nb::none();
}

std::string describe_type(nb::handle object) {
  if (kind_of(object) != Kind::Sequence) return class_name(object);
  std::vector<std::string> names;
  for (const nb::handle item : items_of(object)) {
    std::string name = class_name(item);
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
  if (names.empty()) return "empty " + class_name(object);
  return detail::concat(class_name(object), " of ", detail::join(names, " and "));
}

}  // namespace opsmith::python
