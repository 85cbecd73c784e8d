// Where the tensors of a formula meet: their device, sizes, names and memory order.
#pragma once

#include <opsmith/infer/formula.h>

namespace opsmith::detail {

struct Broadcast {
  /// Throws if the tensors do not meet. `operands` has their names, for errors.
  Broadcast(List<Operand> operands, List<const Tensor*> tensors);

  Device device;
  Dims sizes;
  std::vector<Dimname> names;  // empty for none
};

/// Strides that pack `sizes` in the memory order of the tensors. Empty for contiguous.
Dims strides_following(IntList sizes, List<const Tensor*> tensors);

/// Throws if the two lists, aligned from the right, give a dimension two names or put a name at two
/// places.
void check_names_agree(const char* owner, DimnameList names, const char* other_owner,
                       DimnameList other_names);

}  // namespace opsmith::detail
