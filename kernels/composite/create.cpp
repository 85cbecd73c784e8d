// Factories that need no kernel.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>

namespace opsmith::any_backend {

Tensor empty(IntList size, std::optional<DType> dtype, std::optional<Device> device,
             std::optional<MemoryFormat> memory_format) {
  Dims strides;
  if (memory_format == MemoryFormat::ChannelsLast) strides = dense_strides(size, *memory_format);
  return allocate(size, dtype.value_or(DType::Float32), device.value_or(kCpu), strides);
}

}  // namespace opsmith::any_backend
