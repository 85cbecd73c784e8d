#include "torch_exchange.h"

#include <opsmith/core/make_tensor.h>

#include <algorithm>

#include "convert.h"
#include "errors.h"
#include "exchange_table.h"

namespace opsmith::python {
namespace {

const ExchangeTable* torch_table = nullptr;

Tensor tensor_from_torch(nb::handle object) {
  if (is_tensor(object)) return unwrap(object);
  DLManagedTensorVersioned* managed = nullptr;
  if (torch_table->export_without_sync(object.ptr(), &managed) != 0) {
    const nb::python_error error;
    const std::string reason = nb::str(error.value()).c_str();
    // PyTorch follows the first line with a C++ backtrace.
    throw TypeError("the tensor cannot be shared: ", reason.substr(0, reason.find('\n')));
  }
  try {
    return from_dlpack(managed);
  } catch (...) {
    managed->deleter(managed);
    throw;
  }
}

Value from_torch(const Parameter& parameter, nb::handle object) {
  if (parameter.type != BaseType::Tensor || (object.is_none() && parameter.optional)) {
    if (fits(parameter, object)) return to_value(parameter, object);
    throw TypeError("must be ", type_name(parameter), ", but is ", describe_type(object));
  }
  if (!parameter.is_list) return tensor_from_torch(object);
  std::vector<Tensor> tensors;
  for (const nb::handle item : object) {
    tensors.push_back(tensor_from_torch(item));
  }
  return tensors;
}

/// A `device` argument outranks the tensors, since it is where the result is made.
std::optional<Device> find_cuda_device(List<Value> values) {
  std::optional<Device> found;
  for (const Value& value : values) {
    if (value.kind() == Value::Kind::Device && value.as<Device>().backend() == Backend::Cuda) {
      return value.as<Device>();
    }
    for (const Tensor& tensor : value.tensors()) {
      if (!found && tensor.device().backend() == Backend::Cuda) found = tensor.device();
    }
  }
  return found;
}

}  // namespace

void use_torch(nb::handle capsule) {
  const ExchangeTable* table = find_exchange_table(capsule);
  if (table == nullptr) {
    throw Error("this PyTorch lacks DLPack's table of C functions; use PyTorch 2.13 or later");
  }
  torch_table = table;
}

void append_from_torch(std::vector<Value>& values, const Op& op, List<Parameter> parameters,
                       nb::handle objects, size_t first) {
  if (torch_table == nullptr) throw Error("no library has been registered with PyTorch");
  for (const Parameter& parameter : parameters) {
    const auto index = static_cast<Py_ssize_t>(first++);
    try {
      values.push_back(from_torch(parameter, checked(PySequence_GetItem(objects.ptr(), index))));
    } catch (Error& error) {
      const std::string_view name = parameter.name;
      error.add_context(detail::concat(op.name, ": ", name.empty() ? "result" : name));
      throw;
    }
  }
}

nb::object to_torch(const Tensor& tensor) {
  void* object = nullptr;
  if (torch_table->import_without_sync(to_dlpack(tensor), &object) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

bool has_negative_stride(const Tensor& tensor) {
  return std::ranges::any_of(tensor.strides(), [](int64_t stride) { return stride < 0; });
}

Tensor copy_of(const Tensor& tensor, IntList strides) {
  return allocate(tensor.sizes(), tensor.dtype(), tensor.device(), strides).copy_(tensor);
}

TorchScope::TorchScope(List<Value> values, std::optional<DType> low) {
  if (const std::optional<Device> device = find_cuda_device(values)) {
    void* handle = nullptr;
    if (torch_table->current_stream(kDLCUDA, device->index(), &handle) != 0) {
      throw nb::python_error();
    }
    stream_.emplace(cuda::Stream(*device, handle));
  }
  // A region of our own would give other dtypes than PyTorch's compiler was told of.
  if (low || is_autocast_enabled()) region_.emplace(low.value_or(DType::BFloat16), low.has_value());
}

}  // namespace opsmith::python
