// Which kernel serves an op on a back end, and how a back end gives its own at run time.
#pragma once

#include <opsmith/dispatch/call.h>

#include <functional>

namespace opsmith {

/// What a registered back end's kernel gets. The shape rule has checked the arguments, and the
/// outputs are allocated on the back end's device and overlap no argument. As in PyTorch, a 0-d
/// argument of a formula op may be on the CPU.
struct KernelArguments {
  const Op& op;
  List<Value> arguments;
  TensorList outputs;
};

using BoxedKernel = std::function<void(const KernelArguments&)>;

/// Serves `op` on a back end made by register_backend, in place of any earlier kernel. Composite
/// and `any` ops have no kernels: they run wherever their parts do.
OPSMITH_API void register_kernel(Backend backend, const Op& op, BoxedKernel kernel);

namespace detail {
OPSMITH_API void register_cell(Backend backend, const Op& op, const void* cell,
                               const std::type_info& kernel_type);
}

/// The same without boxing. It is for an op with a `kernels` body, and takes each output and then
/// each argument, in the types of `Value::as`. Throws if the type is not the op's. The pointer must
/// last as long as the process.
template <class Result, class... Parameters>
void register_typed_kernel(Backend backend, const Op& op, Result (*const& kernel)(Parameters...)) {
  detail::register_cell(backend, op, &kernel, typeid(kernel));
}

template <class Result, class... Parameters>
void register_typed_kernel(Backend, const Op&, Result (*const&&)(Parameters...)) = delete;

/// Serves every op that has no kernel of its own on that back end.
OPSMITH_API void register_fallback(Backend backend, BoxedKernel kernel);

/// The back ends that can run `op`.
OPSMITH_API std::vector<Backend> backends_of(const Op& op);

}  // namespace opsmith
