// Lets a selective build drop the loops of the dtypes that it does not list.
#pragma once

#include <opsmith/dispatch/selection.h>

#ifdef OPSMITH_IN_SELECTIVE_CORE
#include "selected_dtypes.h"
#else
#define OPSMITH_COMPUTED_DTYPES kAllDTypes
#endif

namespace opsmith::cpu {

constexpr bool computes_in(DType dtype) { return (OPSMITH_COMPUTED_DTYPES).contains(dtype); }

/// Stands before code that serves only these dtypes. If the selection has none of them, it throws,
/// and the compiler drops that code. Otherwise it is nothing.
template <DType... kServed>
[[gnu::always_inline]] inline void only_for() {
  if constexpr (!(computes_in(kServed) || ...)) detail::throw_left_out(DTypeSet{kServed...});
}

}  // namespace opsmith::cpu
