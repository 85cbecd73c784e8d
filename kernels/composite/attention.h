// The parts of attention, for the ways of computing it that hold its weights in memory.
#pragma once

#include <opsmith/core/arguments.h>

// A selective build has no plug-in, and would keep the ops that these call if it exported them.
#ifdef OPSMITH_IN_SELECTIVE_CORE
#define OPSMITH_FOR_PLUGIN
#else
#define OPSMITH_FOR_PLUGIN OPSMITH_API
#endif

namespace opsmith::attention_detail {

/// Keys or values in float32 or float64. If `is_grouped`, there is a head for each of the query's.
OPSMITH_FOR_PLUGIN Tensor served(const Tensor& tensor, const Tensor& query, bool is_grouped);

/// The softmax of the masked scores. `first_query` is the place of these queries in the sequence.
OPSMITH_FOR_PLUGIN Tensor weights(const Tensor& query, const Tensor& key, OptionalTensor mask,
                                  bool is_causal, int64_t first_query, double scale);

}  // namespace opsmith::attention_detail
