// Values on their way between PyTorch and an op. All goes through DLPack's table of C functions, so
// nothing here knows PyTorch's headers or its version.
#pragma once

#include <opsmith/autocast/autocast.h>
#include <opsmith/core/cuda.h>

#include "tensor_object.h"

namespace opsmith::python {

/// Takes `torch.Tensor.__dlpack_c_exchange_api__`. It must come before the other functions.
void use_torch(nb::handle capsule);

/// Appends a value for each parameter, from `objects` at `first`. A tensor is PyTorch's, whose
/// memory is shared, or our own.
void append_from_torch(std::vector<Value>& values, const Op& op, List<Parameter> parameters,
                       nb::handle objects, size_t first = 0);

/// A PyTorch tensor over the same memory. The strides must not be negative.
nb::object to_torch(const Tensor& tensor);

bool has_negative_stride(const Tensor& tensor);

/// A copy with these strides, or a contiguous one.
Tensor copy_of(const Tensor& tensor, IntList strides = {});

/// Until the end of the scope, ops run on PyTorch's current stream for the device of `values`, and
/// under autocast only if there is a `low` type.
class TorchScope {
 public:
  TorchScope(List<Value> values, std::optional<DType> low);

 private:
  std::optional<cuda::StreamGuard> stream_;
  std::optional<Autocast> region_;
};

}  // namespace opsmith::python
