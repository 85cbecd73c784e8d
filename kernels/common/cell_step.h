// The operands of the fused kernels that compute one time step of a recurrent layer.
//
// All are packed, with a row for each sequence. A row has `units` values, or a run of that many for
// each gate or kept value.
#pragma once

#include <opsmith/kernels/common/recurrence.h>

namespace opsmith::inline kernel_detail {

template <class T>
struct CellStep {
  Cell cell;
  int64_t rows;
  int64_t units;
  const T* input_terms;
  T* hidden_terms;  // the last hidden state times the weights
  const T* bias;    // one row, to add to those; or null
  T* memory;        // updated in place
  T* hidden;
  T* kept;  // or null
};

/// Each `of_` is the gradient of what it names.
template <class T>
struct CellStepBackward {
  Cell cell;
  int64_t rows;
  int64_t units;
  const T* kept;
  const T* of_output;  // what reaches the hidden state from outside the layer
  const T* of_hidden;  // and from the next step
  T* of_memory;        // updated in place
  T* of_input_terms;
  T* of_hidden_terms;  // the same memory, except in a GRU
};

}  // namespace opsmith::inline kernel_detail
