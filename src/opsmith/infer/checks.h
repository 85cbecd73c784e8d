// Checks that shape rules share. `name` is the argument's name in the schema, for the error.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::infer {

namespace checks_detail {
[[noreturn]] OPSMITH_API void throw_wrong_rank(const char* name, const Tensor& tensor,
                                               int64_t lowest, int64_t highest);
[[noreturn]] OPSMITH_API void throw_wrong_sizes(const char* name, const Tensor& tensor,
                                                IntList sizes);
[[noreturn]] OPSMITH_API void throw_wrong_dtype(const char* name, const Tensor& tensor,
                                                DTypeSet dtypes);
[[noreturn]] OPSMITH_API void throw_other_sizes(const char* name, const Tensor& tensor,
                                                const char* model_name, const Tensor& model);
[[noreturn]] OPSMITH_API void throw_other_dtype(const char* name, const Tensor& tensor,
                                                const char* model_name, const Tensor& model);
}  // namespace checks_detail

/// `tensor` has from `lowest` to `highest` dimensions.
inline void check_rank(const char* name, const Tensor& tensor, int64_t lowest, int64_t highest) {
  if (tensor.dim() < lowest || tensor.dim() > highest) {
    checks_detail::throw_wrong_rank(name, tensor, lowest, highest);
  }
}

inline void check_rank(const char* name, const Tensor& tensor, int64_t rank) {
  check_rank(name, tensor, rank, rank);
}

inline void check_min_rank(const char* name, const Tensor& tensor, int64_t lowest) {
  check_rank(name, tensor, lowest, kMaxRank);
}

inline void check_sizes(const char* name, const Tensor& tensor, IntList sizes) {
  if (tensor.sizes() != sizes) checks_detail::throw_wrong_sizes(name, tensor, sizes);
}

inline void check_dtype(const char* name, const Tensor& tensor, DTypeSet dtypes) {
  if (!dtypes.contains(tensor.dtype())) checks_detail::throw_wrong_dtype(name, tensor, dtypes);
}

inline void check_same_sizes(const char* name, const Tensor& tensor, const char* model_name,
                             const Tensor& model) {
  if (tensor.sizes() != model.sizes()) {
    checks_detail::throw_other_sizes(name, tensor, model_name, model);
  }
}

inline void check_same_dtype(const char* name, const Tensor& tensor, const char* model_name,
                             const Tensor& model) {
  if (tensor.dtype() != model.dtype()) {
    checks_detail::throw_other_dtype(name, tensor, model_name, model);
  }
}

/// `tensor` can be expanded to `sizes`, which belong to `target`: an argument, or "the result".
OPSMITH_API void check_broadcasts_to(const char* name, const Tensor& tensor, const char* target,
                                     IntList sizes);

/// The sizes to which both can be expanded. Throws if there are none.
OPSMITH_API Dims broadcast_sizes(const char* left_name, IntList left, const char* right_name,
                                 IntList right);

/// `value` is in the range of `dtype`, by PyTorch's rule: rounding is allowed, and so is a negative
/// integer whose magnitude fits an unsigned type.
OPSMITH_API void check_fits(const char* name, Scalar value, DType dtype);

/// Bit `i` is set if `dims` names dimension `i` of `rank`. Throws if one is out of range or
/// repeated.
OPSMITH_API uint32_t dim_mask(const char* name, IntList dims, int64_t rank);

}  // namespace opsmith::infer
