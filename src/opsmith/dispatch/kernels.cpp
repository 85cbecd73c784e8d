#include <opsmith/core/forks.h>
#include <opsmith/core/lifetime.h>
#include <opsmith/core/plugin.h>
#include <opsmith/dispatch/kernels.h>
#include <opsmith/dispatch/table.h>

#include <map>
#include <memory>
#include <shared_mutex>

namespace opsmith {
namespace {

/// Kernels are shared, so that one can be replaced while another thread runs it.
class BoxedKernels {
 public:
  /// A null `op` stands for the fallback.
  void set(Backend backend, const Op* op, BoxedKernel kernel) {
    auto shared = std::make_shared<const BoxedKernel>(std::move(kernel));
    const std::unique_lock lock(mutex_);
    kernels_[{backend, op}].swap(shared);
  }

  std::shared_ptr<const BoxedKernel> find(Backend backend, const Op& op) const {
    const std::shared_lock lock(mutex_);
    auto found = kernels_.find({backend, &op});
    if (found == kernels_.end()) found = kernels_.find({backend, nullptr});
    return found != kernels_.end() ? found->second : nullptr;
  }

 private:
  mutable detail::BriefMutex<std::shared_mutex> mutex_;
  std::map<std::pair<Backend, const Op*>, std::shared_ptr<const BoxedKernel>> kernels_;
};

BoxedKernels& boxed_kernels() { return detail::process_wide<BoxedKernels>(); }

void check_registration(const char* function, Backend backend, const BoxedKernel& kernel) {
  const std::string name = to_string(backend);
  if (!detail::is_boxed(backend)) {
    throw ValueError(function, ": backend must come from register_backend, but is ", name);
  }
  if (!kernel) throw ValueError(function, ": kernel must be callable, but is empty");
}

void check_takes_kernels(const char* function, const Op& op) {
  if (detail::is_made_of_parts(op)) {
    throw ValueError(function, ": ", qualified_name(op),
                     " is made of other ops, so it takes no kernel; register its parts");
  }
}

}  // namespace

void detail::register_cell(Backend backend, const Op& op, const void* cell,
                           const std::type_info& kernel_type) {
  constexpr const char* kFunction = "register_typed_kernel";
  const std::string name = to_string(backend);
  if (backend == Backend::Cpu || backend == Backend::Meta) {
    throw ValueError(kFunction, ": backend must come from register_backend, but is ", name);
  }
  check_takes_kernels(kFunction, op);
  if (kernel_type != *op.kernels->kernel_type) {
    throw TypeError(kFunction, ": the kernel's parameters are not those of ", op.signature);
  }
  op.kernels->cells[static_cast<size_t>(backend)] = cell;
}

void register_kernel(Backend backend, const Op& op, BoxedKernel kernel) {
  check_registration("register_kernel", backend, kernel);
  check_takes_kernels("register_kernel", op);
  boxed_kernels().set(backend, &op, std::move(kernel));
  op.kernels->cells[static_cast<size_t>(backend)] = nullptr;
}

void register_fallback(Backend backend, BoxedKernel kernel) {
  check_registration("register_fallback", backend, kernel);
  boxed_kernels().set(backend, nullptr, std::move(kernel));
}

std::vector<Backend> backends_of(const Op& op) {
  std::vector<Backend> able = backends();
  std::erase_if(able, [&](Backend backend) {
    if (detail::is_made_of_parts(op) || backend == Backend::Meta) return false;
    if (backend == Backend::Cuda && op.kernels->is_in_cuda_plugin && detail::has_cuda_plugin())
      return false;
    return detail::cell_of(op, backend) == nullptr && boxed_kernels().find(backend, op) == nullptr;
  });
  return able;
}

const void* detail::find_missing_cell(const Op& op, Backend backend) {
  allocator_of(backend);
  const void* cell = cell_of(op, backend);
  if (cell == nullptr && boxed_kernels().find(backend, op) == nullptr) {
    throw Error(qualified_name(op), " has no kernel for ", backend, "; it runs on ",
                join(backends_of(op)));
  }
  return cell;
}

void detail::run_boxed_kernel(const Call& call, Backend backend, TensorList outputs) {
  const Op& op = *call.op;
  (*boxed_kernels().find(backend, op))({op, {call.arguments, op.arguments.size()}, outputs});
}

}  // namespace opsmith
