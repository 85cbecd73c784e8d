#include "import_array.h"

#include <opsmith/core/cuda.h>

#include <memory>
#include <tuple>

#include "capsule.h"
#include "convert.h"
#include "errors.h"
#include "exchange_table.h"
#include "gil.h"

namespace opsmith::python {
namespace {

/// Made once, since NumPy's whole export costs little more than making these would.
struct Constants {
  nb::handle dlpack, dlpack_device, exchange_table, requires_grad, is_neg;  // names of attributes
  nb::handle version_keyword, stream_keyword, both_keywords, version;
  nb::handle numpy_array;  // the type, once one has been seen
} constants;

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

/// `stream` is the argument of that name, or null for an array that is not on cuda.
nb::object request_capsule(nb::handle array, nb::handle stream = {}) try {
  PyObject* arguments[] = {array.ptr(), constants.version.ptr(), stream.ptr()};
  const auto request = [&](nb::handle keywords) {
    return PyObject_VectorcallMethod(constants.dlpack.ptr(), arguments, 1, keywords.ptr());
  };
  PyObject* capsule = request(stream ? constants.both_keywords : constants.version_keyword);
  if (capsule == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0) {
    PyErr_Clear();  // a maker from before DLPack 1.0 takes no max_version
    arguments[1] = stream.ptr();
    capsule = request(stream ? constants.stream_keyword : nb::handle());
  }
  return checked(capsule);
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_BufferError)) throw;
  throw TypeError("the ", describe_type(array),
                  " cannot be shared: ", nb::str(error.value()).c_str());
}

/// The array's device, if it says that it is on cuda.
std::optional<Device> find_cuda_device(nb::handle array) {
  if (array.type().is(constants.numpy_array)) return std::nullopt;
  if (to_text(nb::type_name(array.type())) == "numpy.ndarray") {
    constants.numpy_array = array.type().inc_ref();
    return std::nullopt;
  }
  if (!nb::hasattr(array, constants.dlpack_device)) return std::nullopt;
  try {
    const nb::object device = array.attr(constants.dlpack_device)();
    if (to_int(device[0]) != kDLCUDA) return std::nullopt;
    return Device(detail::concat("cuda:", to_int(device[1])));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return std::nullopt;  // __dlpack__ has the better words for an array that cannot be shared
  }
}

/// The maker puts our stream after its own, and gets its memory back only when ours is done.
Tensor import_from_cuda(nb::handle array, Device device) {
  const cuda::DeviceGuard guard(device);  // PyTorch exports only from the current device
  const cuda::Stream stream = cuda::current_stream(device);
  // The array API spells the default stream as 1. A graph cannot wait for work outside it, hence
  // -1.
  const intptr_t handle = std::max(reinterpret_cast<intptr_t>(stream.handle()), intptr_t{1});
  const nb::int_ argument(detail::cuda_runtime().is_capturing(stream) ? -1 : handle);
  return detail::lend_to_stream(import_capsule(request_capsule(array, argument)), stream);
}

/// Whether the maker's work on the array is in order with ours already.
bool shares_our_stream(const ExchangeTable& table, DLDevice device) {
  if (device.device_type == kDLCPU) return true;
  if (device.device_type != kDLCUDA || device.device_id > UINT8_MAX) return false;
  void* handle = nullptr;
  if (table.current_stream(device.device_type, device.device_id, &handle) != 0) {
    PyErr_Clear();
    return false;
  }
  const Device ours(Backend::Cuda, static_cast<uint8_t>(device.device_id));
  return handle == cuda::current_stream(ours).handle();
}

/// Imports through the maker's table of C functions, which for PyTorch is ten times as fast as
/// __dlpack__. Gives an undefined tensor where __dlpack__ has more to do: to explain a refusal, or
/// to wait for a device's stream.
Tensor import_through_table(nb::handle array) {
  if (!nb::hasattr(array, constants.exchange_table)) return {};
  const nb::object capsule = nb::getattr(array.type(), constants.exchange_table, nb::none());
  const ExchangeTable* table = find_exchange_table(capsule);
  if (table == nullptr) return {};

  DLManagedTensorVersioned* managed = nullptr;
  if (table->export_without_sync(array.ptr(), &managed) != 0) {
    PyErr_Clear();
    return {};
  }
  constexpr auto kRelease = release_import<DLManagedTensorVersioned>;
  std::unique_ptr<void, void (*)(void*)> owner(managed, kRelease);
  if (managed->version.major != kDLPackVersion.major) return {};
  if (!shares_our_stream(*table, managed->dl_tensor.device)) return {};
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
  if (Tensor tensor = import_through_table(array); tensor.defined()) return tensor;
  if (const std::optional<Device> device = find_cuda_device(array)) {
    return import_from_cuda(array, *device);
  }
  return import_capsule(request_capsule(array));
}

void bind_import(nb::module_& module) {
  const auto intern = [](const char* name) {
    return checked(PyUnicode_InternFromString(name)).release();
  };
  constants = {.dlpack = intern("__dlpack__"),
               .dlpack_device = intern("__dlpack_device__"),
               .exchange_table = intern("__dlpack_c_exchange_api__"),
               .requires_grad = intern("requires_grad"),
               .is_neg = intern("is_neg"),
               .version_keyword = nb::make_tuple(intern("max_version")).release(),
               .stream_keyword = nb::make_tuple(intern("stream")).release(),
               .both_keywords = nb::make_tuple(intern("max_version"), intern("stream")).release(),
               .version = nb::make_tuple(kDLPackVersion.major, kDLPackVersion.minor).release(),
               .numpy_array = {}};
  module.def("from_dlpack", from_any_dlpack, nb::arg("array").none(),
             "A tensor that shares the memory of `array` and keeps its strides.");
}

}  // namespace opsmith::python
