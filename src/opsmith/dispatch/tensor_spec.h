// What a shape rule returns.
#pragma once

#include <opsmith/core/tensor.h>

#include <array>

namespace opsmith {

/// A result before it is allocated. The kernel's output has exactly this layout, even when the
/// caller's `out` has another.
struct TensorSpec {
  Dims sizes;
  DType dtype = DType::Float32;
  Dims strides = {};                // empty for contiguous
  std::vector<Dimname> names = {};  // empty for none
};

/// What the rule of an op with several results returns.
template <size_t N>
using TensorSpecs = std::array<TensorSpec, N>;

/// The sizes and dtype of `tensor`, packed in the same memory order.
inline TensorSpec spec_like(const Tensor& tensor) {
  if (tensor.is_contiguous()) return {tensor.sizes(), tensor.dtype()};
  return {tensor.sizes(), tensor.dtype(),
          dense_strides_like(tensor.sizes(), {Dims(tensor.strides())})};
}

}  // namespace opsmith
