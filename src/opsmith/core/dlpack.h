// Sharing tensors with other libraries through DLPack, without a copy.
#pragma once

#include <dlpack/dlpack.h>
#include <opsmith/core/tensor.h>

// DLPack 0.6 predates the versioned protocol, the only one that can say "read-only".
#ifndef DLPACK_FLAG_BITMASK_READ_ONLY
#define DLPACK_FLAG_BITMASK_READ_ONLY (1UL << 0UL)
#define DLPACK_FLAG_BITMASK_IS_COPIED (1UL << 1UL)

extern "C" {
struct DLPackVersion {
  uint32_t major;
  uint32_t minor;
};

struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  uint64_t flags;
  DLTensor dl_tensor;
};
}
#endif

namespace opsmith {

/// The version that exports state. Imports may have any minor version.
inline constexpr DLPackVersion kDLPackVersion{1, 0};

/// Shares `tensor`, strides and all, until the taker calls the deleter, from any thread. The
/// taker's writes cannot be seen, so autocast caches no cast of this memory in the meantime.
OPSMITH_API DLManagedTensorVersioned* to_dlpack(const Tensor& tensor);

/// The same for a taker that predates DLPack 1.0. Throws if `tensor` is read-only.
OPSMITH_API DLManagedTensor* to_unversioned_dlpack(const Tensor& tensor);

/// A tensor over the memory of `managed`. The last tensor over it calls its deleter or, if one is
/// given, `release(managed)`. If this throws, the caller still owns `managed`.
OPSMITH_API Tensor from_dlpack(DLManagedTensorVersioned* managed, void (*release)(void*) = nullptr);
OPSMITH_API Tensor from_dlpack(DLManagedTensor* managed, void (*release)(void*) = nullptr);

/// Throws for meta and for registered back ends, which DLPack has no number for.
OPSMITH_API DLDevice dlpack_device(Device device);

}  // namespace opsmith
