// Calling an op with boxed values.
#pragma once

#include <opsmith/dispatch/op.h>

namespace opsmith {

/// Calls `op` as its typed wrapper would. Keyword-only arguments go by position, and those left off
/// the end take their defaults. With `out`, the results are written there.
OPSMITH_API std::vector<Value> call(const Op& op, List<Value> arguments, TensorList out = {});

/// Calls the first overload of `name` that the arguments fit; see find_overloads. A trailing
/// underscore asks for the in-place form.
OPSMITH_API std::vector<Value> call(std::string_view name, List<Value> arguments,
                                    TensorList out = {});

}  // namespace opsmith
