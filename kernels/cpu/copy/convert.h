// Copies between any two dtypes and layouts, which lets a kernel work in a buffer of one type.
//
// Values convert as in cast_element, and keep their bits if the dtypes are equal. Strides are in
// elements and may be negative, or zero in a source. Source and target must not overlap.
#pragma once

#include <opsmith/core/dtype.h>

namespace opsmith {
class Scalar;
class Tensor;
}  // namespace opsmith

namespace opsmith::cpu {

/// Element (row, column) is `row * row_stride + column * stride` elements after `data`.
template <class Void>
struct Strided {
  Void* data;
  DType dtype;
  int64_t stride = 1;
  int64_t row_stride = 0;

  /// The same layout, starting `offset` elements further on.
  Strided advanced(int64_t offset) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
    return {static_cast<Byte*>(data) + offset * element_size(dtype), dtype, stride, row_stride};
  }

  /// The same layout, starting at this element.
  Strided at(int64_t row, int64_t column) const {
    return advanced(row * row_stride + column * stride);
  }

  operator Strided<const void>() const
    requires(!std::is_const_v<Void>)
  {
    return {data, dtype, stride, row_stride};
  }
};

using Source = Strided<const void>;
using Target = Strided<void>;

/// Converts `rows` rows of `columns` elements on the calling thread. Transposes are blocked.
OPSMITH_API void convert(const Target& to, const Source& from, int64_t columns, int64_t rows = 1);

/// Loads `count` elements that lie `stride` apart into a packed buffer.
template <class T>
void load_run(T* buffer, const void* data, DType dtype, int64_t stride, int64_t count) {
  convert({buffer, dtype_of<T>}, {data, dtype, stride}, count);
}

/// Stores a packed buffer to `count` elements that lie `stride` apart.
template <class T>
void store_run(const T* buffer, void* data, DType dtype, int64_t stride, int64_t count) {
  convert({data, dtype, stride}, {buffer, dtype_of<T>}, count);
}

/// Writes `src`, broadcast to the sizes of `self`, into `self`. It uses threads, as does `fill`.
OPSMITH_API void copy(const Tensor& self, const Tensor& src);

OPSMITH_API void fill(const Tensor& out, Scalar fill_value);

}  // namespace opsmith::cpu
