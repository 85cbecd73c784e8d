// Making tensors: over new memory, over another tensor's, and over the caller's.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith {

/// An uninitialised tensor. `strides` are positive, or empty for a contiguous one.
OPSMITH_API Tensor allocate(IntList sizes, DType dtype, Device device = kCpu, IntList strides = {},
                            DimnameList names = {});

/// A view of `source` that starts `offset` elements from its first. The caller vouches that the
/// view reaches only elements of `source`.
OPSMITH_API Tensor make_view(const Tensor& source, IntList sizes, IntList strides,
                             int64_t offset = 0, DimnameList names = {});

struct BlobOptions {
  IntList strides = {};  // in elements; empty for contiguous
  Device device = kCpu;
  bool read_only = false;
  /// Called with `context` when the last tensor over the memory dies, but not if from_blob throws.
  void (*release)(void* context) = nullptr;
  void* context = nullptr;
};

/// A tensor over memory that the caller owns, without a copy.
OPSMITH_API Tensor from_blob(void* data, IntList sizes, DType dtype,
                             const BlobOptions& options = {});

namespace detail {
OPSMITH_API Tensor copy_of_values(const void* values, size_t count, DType dtype, IntList sizes);

/// Another tensor over the elements of `source`, which shares its version but is not its view.
Tensor make_alias(const Tensor& source);

/// Whether this handle is the only way to the tensor's memory.
OPSMITH_API bool is_sole_owner(const Tensor& tensor);

/// `allocate` for the result of a tiny op: on the CPU, and with the sizes and the `numel` of a
/// tensor that exists, so that they need no check.
Tensor allocate_contiguous(IntList sizes, int64_t numel, DType dtype);
}  // namespace detail

/// A copy of `values`, which are in row-major order: `tensor<float>({1, 2, 3, 4}, {2, 2})`.
template <class T>
Tensor tensor(std::type_identity_t<List<T>> values, IntList sizes) {
  return detail::copy_of_values(values.data(), values.size(), dtype_of<T>, sizes);
}

/// A 1-d copy of `values`.
template <class T>
Tensor tensor(std::type_identity_t<List<T>> values) {
  return tensor<T>(values, {static_cast<int64_t>(values.size())});
}

}  // namespace opsmith
