#include "exchange.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <opsmith/core/dlpack.h>
#include <opsmith/core/make_tensor.h>

#include "convert.h"
#include "errors.h"
#include "gil.h"

namespace opsmith::python {
namespace {

using IntPair = std::pair<int, int>;

/// A taker renames the capsule, to say that the deleter is now its own to call.
template <class Managed>
struct CapsuleNames {
  static constexpr bool kVersioned = std::same_as<Managed, DLManagedTensorVersioned>;
  static constexpr const char* kFresh = kVersioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* kUsed = kVersioned ? "used_dltensor_versioned" : "used_dltensor";
};

/// What the capsule holds, or null if it holds something else or has been taken.
template <class Managed>
Managed* peek(PyObject* capsule) {
  constexpr const char* kName = CapsuleNames<Managed>::kFresh;
  if (PyCapsule_IsValid(capsule, kName) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName));
}

/// A maker's deleter drops a Python reference, and the last tensor may die on any thread.
template <class Managed>
void release_import(void* context) {
  auto* managed = static_cast<Managed*>(context);
  if (managed->deleter == nullptr) return;
  with_gil_if_running([managed] {
    const nb::error_scope pending;  // the tensor may be dying because of an exception
    managed->deleter(managed);
  });
}

template <class Managed>
Tensor take(nb::handle capsule, Managed* managed) {
  Tensor tensor = from_dlpack(managed, release_import<Managed>);
  PyCapsule_SetName(capsule.ptr(), CapsuleNames<Managed>::kUsed);
  return tensor;
}

Tensor import_capsule(nb::handle capsule) {
  if (auto* managed = peek<DLManagedTensorVersioned>(capsule.ptr())) return take(capsule, managed);
  if (auto* managed = peek<DLManagedTensor>(capsule.ptr())) return take(capsule, managed);
  throw ValueError("expected a DLPack capsule that has not been used yet, but got ",
                   nb::repr(capsule).c_str());
}

// Made once, since NumPy's whole export costs little more than making them would.
nb::handle method_name;
nb::handle version_keyword;
nb::handle version;

nb::object request_capsule(nb::handle array) {
  PyObject* arguments[] = {array.ptr(), version.ptr()};
  PyObject* capsule =
      PyObject_VectorcallMethod(method_name.ptr(), arguments, 1, version_keyword.ptr());
  if (capsule == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0) {
    PyErr_Clear();  // a maker from before DLPack 1.0 takes no max_version
    capsule = PyObject_VectorcallMethod(method_name.ptr(), arguments, 1, nullptr);
  }
  return checked(capsule);
}

template <class Managed>
nb::object make_capsule(Managed* managed) {
  const auto release_unless_taken = [](PyObject* capsule) {
    if (auto* untaken = peek<Managed>(capsule)) untaken->deleter(untaken);
  };
  PyObject* capsule = PyCapsule_New(managed, CapsuleNames<Managed>::kFresh, release_unless_taken);
  if (capsule == nullptr) managed->deleter(managed);
  return checked(capsule);
}

/// PyTorch aborts the process on a negative stride, and the protocol gives a taker no way to say
/// so. Its request comes from its own Python code, which tells it from NumPy's.
bool is_asked_by_pytorch() {
  PyObject* globals = PyEval_GetGlobals();
  PyObject* module = globals != nullptr ? PyDict_GetItemString(globals, "__name__") : nullptr;
  return module != nullptr && PyUnicode_Check(module) && to_text(module).starts_with("torch.");
}

/// The same elements with no negative stride, or an undefined tensor if that takes a copy.
Tensor without_negative_strides(const Tensor& tensor) {
  Dims strides = tensor.strides();
  for (size_t i = 0; i < strides.size(); ++i) {
    if (strides[i] >= 0) continue;
    if (tensor.sizes()[i] > 1 && tensor.numel() > 0) return {};
    strides[i] = 1;
  }
  return strides == tensor.strides() ? tensor : make_view(tensor, tensor.sizes(), strides);
}

IntPair device_pair(const Tensor& tensor) try {
  const DLDevice device = dlpack_device(tensor.device());
  return {device.device_type, device.device_id};
} catch (const ValueError& error) {
  throw nb::buffer_error(error.what());  // what the protocol raises for "cannot be shared"
}

nb::object export_tensor(const Tensor& tensor, nb::handle /*stream*/,
                         std::optional<IntPair> max_version, std::optional<IntPair> dl_device,
                         std::optional<bool> copy) {
  const IntPair device = device_pair(tensor);
  if (dl_device && *dl_device != device) {
    throw nb::buffer_error("a tensor can be shared only on its own device; move it with .to()");
  }
  // An unversioned capsule may be handed on to any taker, PyTorch included.
  const bool versioned = max_version && max_version->first >= 1;
  Tensor shared = versioned && !is_asked_by_pytorch() ? tensor : without_negative_strides(tensor);
  if (!shared.defined() && copy == false) {
    throw nb::buffer_error("the taker cannot hold negative strides, and copy is False");
  }
  const bool copied = !shared.defined() || copy == true;
  if (copied) shared = allocate(tensor.sizes(), tensor.dtype(), tensor.device()).copy_(tensor);

  if (versioned) {
    DLManagedTensorVersioned* managed = to_dlpack(shared);
    if (copied) managed->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
    return make_capsule(managed);
  }
  try {
    return make_capsule(to_unversioned_dlpack(shared));
  } catch (const ValueError& error) {
    throw nb::buffer_error(error.what());
  }
}

nb::object from_any_dlpack(nb::handle array) try {
  if (is_tensor(array)) return nb::borrow(array);
  if (PyCapsule_CheckExact(array.ptr())) return wrap(import_capsule(array));
  if (has_dlpack(array)) return wrap(import_array(array));
  throw TypeError("array must have __dlpack__, but is ", describe_type(array),
                  "; opsmith.tensor copies other data");
} catch (Error& error) {
  error.add_context("from_dlpack");
  throw;
}

}  // namespace

bool has_dlpack(nb::handle object) { return !object.is_type() && nb::hasattr(object, method_name); }

Tensor import_array(nb::handle array) try {
  return import_capsule(request_capsule(array));
} catch (const nb::python_error& error) {
  if (nb::getattr(array, "requires_grad", nb::none()).is(Py_True)) {
    throw ValueError("the PyTorch tensor requires grad, which this call would lose; call the op ",
                     "through opsmith.torch, or pass tensor.detach()");
  }
  if (!error.matches(PyExc_BufferError)) throw;
  throw TypeError("the ", describe_type(array),
                  " cannot be shared: ", nb::str(error.value()).c_str());
}

void bind_exchange(nb::module_& module) {
  using namespace nb::literals;
  method_name = checked(PyUnicode_InternFromString("__dlpack__")).release();
  version_keyword = nb::make_tuple(checked(PyUnicode_InternFromString("max_version"))).release();
  version = nb::make_tuple(kDLPackVersion.major, kDLPackVersion.minor).release();

  define_method("__dlpack_device__", device_pair);
  define_method("__dlpack__", export_tensor, nb::kw_only(), "stream"_a = nb::none(),
                "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
  module.def("from_dlpack", from_any_dlpack, "array"_a.none(),
             "A tensor that shares the memory of `array` and keeps its strides.");
}

}  // namespace opsmith::python
