#include <opsmith/core/device_runtime.h>
#include <opsmith/core/make_tensor.h>

#include <tuple>

namespace opsmith {
namespace {

struct Loan {
  DeviceRuntime* runtime;
  std::shared_ptr<const Tensor> tensor;
  StreamId user;
};

void end_loan(void* context) {
  const std::unique_ptr<Loan> loan(static_cast<Loan*>(context));
  loan->runtime->keep_until_done(std::move(loan->tensor), loan->user);
}

}  // namespace

DeviceGraph::~DeviceGraph() = default;
DeviceRuntime::~DeviceRuntime() = default;

DeviceRuntime* detail::find_runtime(Backend backend) {
  if (backend == Backend::Cpu || backend == Backend::Meta) return nullptr;
  return dynamic_cast<DeviceRuntime*>(&allocator_of(backend));
}

DeviceRuntime* detail::find_usable_runtime(Backend backend) noexcept try {
  DeviceRuntime* runtime = find_runtime(backend);
  return runtime != nullptr && runtime->device_count() > 0 ? runtime : nullptr;
} catch (const std::exception&) {
  return nullptr;
}

Tensor detail::lend_to_stream(const Tensor& tensor, StreamId user) {
  DeviceRuntime* runtime = find_runtime(user.device.backend());
  if (runtime == nullptr) return tensor;
  auto loan = std::make_unique<Loan>(Loan{runtime, std::make_shared<const Tensor>(tensor), user});
  Tensor lent = from_blob(tensor.impl().data, tensor.sizes(), tensor.dtype(),
                          {.strides = tensor.strides(),
                           .device = tensor.device(),
                           .read_only = tensor.is_read_only(),
                           .release = end_loan,
                           .context = loan.get()});
  std::ignore = loan.release();  // the tensor has it now
  return lent;
}

}  // namespace opsmith
