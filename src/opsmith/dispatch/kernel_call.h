// What generated code does around the shape rule and the kernel of a `kernels` op.
#pragma once

#include <opsmith/dispatch/outputs.h>
#include <opsmith/dispatch/table.h>
#include <opsmith/dispatch/tensor_spec.h>

namespace opsmith::detail {

/// The tensors of one argument: one, none or a list.
struct TensorArgument : TensorList {
  TensorArgument(const Tensor& tensor) : TensorList(&tensor, 1) {}
  TensorArgument(OptionalTensor tensor) : TensorList(tensor.operator->(), tensor ? 1 : 0) {}
  TensorArgument(TensorList tensors) : TensorList(tensors) {}
};

[[noreturn]] OPSMITH_API void throw_unsupported_dtype(const Op& op, const char* name, DType dtype);

/// Holds an argument to the entry's `dtypes`.
inline void check_dtype(const Op& op, const char* name, DType dtype) {
  if (!op.dtypes.contains(dtype)) throw_unsupported_dtype(op, name, dtype);
}

inline void check_dtype(const Op& op, const char* name, TensorArgument tensors) {
  for (const Tensor& tensor : tensors) {
    check_dtype(op, name, tensor.dtype());
  }
}

/// The device of a call whose tensors are not all on one.
OPSMITH_API Device resolve_mixed_devices(const Op& op, List<TensorArgument> tensors);

/// The device that the tensors share. `tensors` has the op's tensor arguments, in order.
inline Device common_device(const Op& op, List<TensorArgument> tensors) {
  const Tensor* first = nullptr;
  for (const TensorArgument& argument : tensors) {
    for (const Tensor& tensor : argument) {
      if (first == nullptr) first = &tensor;
      if (tensor.device() != first->device()) return resolve_mixed_devices(op, tensors);
    }
  }
  return first != nullptr ? first->device() : kCpu;
}

/// The tensor that a kernel should write for result `index`: `out` itself if it has the layout of
/// `spec` and overlaps no argument, and a new tensor otherwise.
OPSMITH_API Tensor make_output(const Call& call, size_t index, const TensorSpec& spec,
                               Device device, List<TensorArgument> tensors);

/// Checks the arguments that the op writes to, and counts them as written. Returns whether one may
/// overlap an argument that is only read.
OPSMITH_API bool begin_mutation(const Op& op, List<TensorArgument> tensors);

/// Counts them as written again: another thread may have cached a cast in the meantime.
OPSMITH_API void end_mutation(const Op& op, List<TensorArgument> tensors);

/// Runs a boxed call again, on private copies of the arguments that overlap those that it writes.
OPSMITH_API void run_without_overlap(Call& call);

/// Whether there is nothing for a kernel to write.
inline bool all_empty(TensorList outputs) {
  for (const Tensor& output : outputs) {
    if (output.numel() != 0) return false;
  }
  return true;
}

inline Tensor finish_output(const Call& call, size_t index, Tensor& written) {
  return call.out.empty() ? std::move(written) : store_out(call, index, written);
}

}  // namespace opsmith::detail
