// gather, index_select and embedding as one kind of lookup. The last two are gathers whose indices
// are broadcast.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::inline kernel_detail {

/// A gather, with strides for each dimension of the result. It refers to the op's arguments.
struct OPSMITH_API Lookup {
  static Lookup of_gather(const Tensor& self, int64_t dim, const Tensor& index);
  static Lookup of_index_select(const Tensor& self, int64_t dim, const Tensor& index);
  static Lookup of_embedding(const Tensor& weight, const Tensor& indices);

  const Tensor& source;
  Dims source_strides;  // 0 where the indices decide
  int64_t dim;          // the dimension of `source` that the indices run along
  const char* index_name;
  const Tensor& index;
  Dims index_strides;
};

/// For a `value` that is no position along `dim` of a source with these `sizes`.
[[noreturn]] OPSMITH_API void throw_bad_lookup(const char* index_name, int64_t value, int64_t dim,
                                               IntList sizes);

}  // namespace opsmith::inline kernel_detail
