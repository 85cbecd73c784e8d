// What an op's generated autocast wrapper calls.
#pragma once

#include <opsmith/dispatch/call.h>

namespace opsmith::detail {

/// What the schema says about an op's casts. It holds for any policy, since a region can override
/// the op's own.
struct AutocastPlan {
  /// The positions of the tensor arguments that the op only reads.
  List<uint8_t> tensors = {};
  /// For set_dtype: the position of the optional `dtype`, or -1.
  int dtype_argument = -1;
  /// For append_dtype: the overload with the same arguments and then a `dtype`.
  const Op* dtype_overload = nullptr;
  /// The op's kernels widen as they load, so Call::widen can stand in for a cast to float32.
  bool folds_widening = false;
};

/// Applies the policy that the op has in this thread's region, and passes the call on.
OPSMITH_API void run_autocast(Call& call, const AutocastPlan& plan);

}  // namespace opsmith::detail
