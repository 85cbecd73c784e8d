// Factories that need no kernel.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/ops.h>

#include <algorithm>

namespace opsmith::any_backend {

Tensor empty(IntList size, std::optional<DType> dtype, std::optional<Device> device,
             std::optional<MemoryFormat> memory_format) {
  Dims strides;
  if (memory_format == MemoryFormat::ChannelsLast) strides = dense_strides(size, *memory_format);
  return allocate(size, dtype.value_or(DType::Float32), device.value_or(kCpu), strides);
}

Tensor eye(int64_t n, int64_t m, std::optional<DType> dtype, std::optional<Device> device) {
  Tensor result = opsmith::zeros({n, m}, dtype, device);
  const int64_t length = std::min(n, m);
  opsmith::fill_(make_view(result, {length}, {length > 1 ? m + 1 : 1}), 1);
  return result;
}

}  // namespace opsmith::any_backend
