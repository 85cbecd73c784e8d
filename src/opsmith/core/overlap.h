// Whether tensors share memory. Both answers err towards "yes".
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::detail {

/// Whether the address ranges of the two intersect. Addresses are compared, not storages, since two
/// imports of one array have a storage each.
OPSMITH_API bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether the two are the same elements in the same order, so that each can be read just before it
/// is written.
OPSMITH_API bool is_exact_alias(const Tensor& a, const Tensor& b);

/// Whether two indices may lead to one element, as they do in a broadcast view.
OPSMITH_API bool may_overlap_itself(const Tensor& tensor);

}  // namespace opsmith::detail
