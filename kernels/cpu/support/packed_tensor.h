// Small arguments, such as weights and targets, in the one layout and dtype that a kernel reads.
#pragma once

#include <opsmith/core/arguments.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/cpu/copy/convert.h>

namespace opsmith::cpu {

/// The elements of a tensor, contiguous and in `dtype`. They are copied only if they must be.
class PackedTensor {
 public:
  PackedTensor(OptionalTensor tensor, DType dtype) {
    if (!tensor) return;
    if (tensor->dtype() == dtype && tensor->is_contiguous()) {
      data_ = tensor->data();
    } else {
      copy_ = allocate(tensor->sizes(), dtype);
      cpu::copy(copy_, *tensor);
      data_ = copy_.data();
    }
  }

  /// Null for None.
  const void* data() const { return data_; }

 private:
  const void* data_ = nullptr;
  Tensor copy_;
};

/// The same, where the element type is known at compile time.
template <class T>
class PackedValues {
 public:
  explicit PackedValues(OptionalTensor tensor) : packed_(tensor, dtype_of<T>) {}

  const T* data() const { return static_cast<const T*>(packed_.data()); }
  T operator[](int64_t index) const { return data()[index]; }
  T value_or(int64_t index, T for_none) const {
    return data() != nullptr ? data()[index] : for_none;
  }

 private:
  PackedTensor packed_;
};

}  // namespace opsmith::cpu
