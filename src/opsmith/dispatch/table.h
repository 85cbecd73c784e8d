// Looking a kernel up in an op's row of the dispatch table.
#pragma once

#include <opsmith/dispatch/call.h>

namespace opsmith::detail {

/// Throws an error that names the back ends that have the op, unless this one has a boxed kernel.
OPSMITH_API void check_has_boxed_kernel(const Op& op, Backend backend);

/// Runs the back end's boxed kernel. The call has come through the layers, as kBoxedBackend
/// ensures.
OPSMITH_API void run_boxed_kernel(const Call& call, Backend backend, TensorList outputs);

/// The op's typed kernel. Null on meta, which has none, and where the kernel is boxed.
template <class Kernel>
Kernel find_kernel(const Op& op, Backend backend) {
  const void* cell = is_boxed(backend) ? nullptr : op.kernels[static_cast<size_t>(backend)];
  if (cell != nullptr) [[likely]] {
    return *static_cast<const Kernel*>(cell);
  }
  if (backend != Backend::Meta) check_has_boxed_kernel(op, backend);
  return nullptr;
}

}  // namespace opsmith::detail
