// Ops that copy a tensor into another dtype, device or layout, unless it has that already.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>

namespace opsmith::any_backend {
namespace {

/// The strides of a copy, or none for a contiguous one. Without a format, the order is kept.
Dims strides_of_copy(const Tensor& self, std::optional<MemoryFormat> format) {
  if (format == MemoryFormat::ChannelsLast) return dense_strides(self.sizes(), *format);
  if (format || self.is_contiguous()) return {};
  return dense_strides_like(self.sizes(), {Dims(self.strides())});
}

}  // namespace

Tensor to(const Tensor& self, Device device, DType dtype, bool copy,
          std::optional<MemoryFormat> memory_format) {
  if (!copy && dtype == self.dtype() && device == self.device() &&
      (!memory_format || self.is_contiguous(*memory_format))) {
    return self;
  }
  const Dims strides = strides_of_copy(self, memory_format);
  Tensor result = allocate(self.sizes(), dtype, device, strides, self.names());
  if (!device.is_meta()) result.copy_(self);
  return result;
}

Tensor contiguous(const Tensor& self, MemoryFormat memory_format) {
  return any_backend::to(self, self.device(), self.dtype(), /*copy=*/false, memory_format);
}

}  // namespace opsmith::any_backend
