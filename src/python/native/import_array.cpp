#include "import_array.h"

#include <memory>
#include <tuple>

#include "capsule.h"
#include "convert.h"
#include "errors.h"
#include "gil.h"

namespace opsmith::python {
namespace {

/// Made once, since NumPy's whole export costs little more than making these would.
struct Constants {
  nb::handle dlpack, exchange_table, requires_grad, is_neg;  // names of attributes
  nb::handle version_keyword, version;
} constants;

/// The head of DLPack 1.3's DLPackExchangeAPI, which older headers lack.
struct ExchangeTable {
  DLPackVersion version;
  const void* older_table;
  const void* allocate;
  int (*export_without_sync)(void* array, DLManagedTensorVersioned** managed);
};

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
  if (auto* managed = peek<DLManagedTensorVersioned>(capsule)) return take(capsule, managed);
  if (auto* managed = peek<DLManagedTensor>(capsule)) return take(capsule, managed);
  throw ValueError("expected a DLPack capsule that has not been used yet, but got ",
                   nb::repr(capsule).c_str());
}

nb::object request_capsule(nb::handle array) try {
  PyObject* method = constants.dlpack.ptr();
  PyObject* arguments[] = {array.ptr(), constants.version.ptr()};
  PyObject* capsule =
      PyObject_VectorcallMethod(method, arguments, 1, constants.version_keyword.ptr());
  if (capsule == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0) {
    PyErr_Clear();  // a maker from before DLPack 1.0 takes no max_version
    capsule = PyObject_VectorcallMethod(method, arguments, 1, nullptr);
  }
  return checked(capsule);
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_BufferError)) throw;
  throw TypeError("the ", describe_type(array),
                  " cannot be shared: ", nb::str(error.value()).c_str());
}

/// Imports through the maker's table of C functions, which for PyTorch is ten times as fast as
/// __dlpack__. Gives an undefined tensor where __dlpack__ has more to do: to explain a refusal, or
/// to wait for a device's stream.
Tensor import_through_table(nb::handle array) {
  if (!nb::hasattr(array, constants.exchange_table)) return {};
  const nb::object capsule = nb::getattr(array.type(), constants.exchange_table, nb::none());
  const auto* table = peek<ExchangeTable>(capsule, "dlpack_exchange_api");
  if (table == nullptr || table->version.major != kDLPackVersion.major) return {};

  DLManagedTensorVersioned* managed = nullptr;
  if (table->export_without_sync(array.ptr(), &managed) != 0) {
    PyErr_Clear();
    return {};
  }
  constexpr auto kRelease = release_import<DLManagedTensorVersioned>;
  std::unique_ptr<void, void (*)(void*)> owner(managed, kRelease);
  if (managed->version.major != kDLPackVersion.major) return {};
  if (managed->dl_tensor.device.device_type != kDLCPU) return {};
  Tensor tensor = from_dlpack(managed, kRelease);
  std::ignore = owner.release();  // the tensor has it now
  return tensor;
}

/// Refuses a PyTorch tensor that is more than its memory, which is all that DLPack carries.
void check_nothing_is_lost(nb::handle array) {
  if (!nb::hasattr(array, constants.requires_grad)) return;
  if (nb::getattr(array, constants.requires_grad).is(Py_True)) {
    throw ValueError("the PyTorch tensor requires grad, which this call would lose; call the op ",
                     "through opsmith.torch, or pass tensor.detach()");
  }
  const nb::object is_neg = nb::getattr(array, constants.is_neg, nb::none());
  if (!is_neg.is_none() && is_neg().is(Py_True)) {
    throw ValueError("the PyTorch tensor's memory holds its negation; pass tensor.resolve_neg()");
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

bool has_dlpack(nb::handle object) {
  return !object.is_type() && nb::hasattr(object, constants.dlpack);
}

Tensor import_array(nb::handle array) {
  check_nothing_is_lost(array);
  Tensor tensor = import_through_table(array);
  return tensor.defined() ? std::move(tensor) : import_capsule(request_capsule(array));
}

void bind_import(nb::module_& module) {
  const auto intern = [](const char* name) {
    return checked(PyUnicode_InternFromString(name)).release();
  };
  constants = {.dlpack = intern("__dlpack__"),
               .exchange_table = intern("__dlpack_c_exchange_api__"),
               .requires_grad = intern("requires_grad"),
               .is_neg = intern("is_neg"),
               .version_keyword = nb::make_tuple(intern("max_version")).release(),
               .version = nb::make_tuple(kDLPackVersion.major, kDLPackVersion.minor).release()};
  module.def("from_dlpack", from_any_dlpack, nb::arg("array").none(),
             "A tensor that shares the memory of `array` and keeps its strides.");
}

}  // namespace opsmith::python
