// The vector loops of one time step, for recurrent layers and for ctc_loss.
#pragma once

#include <opsmith/kernels/common/cell_step.h>

namespace opsmith::cpu {

/// The rows and columns of a step that one thread takes.
struct StepPart {
  int64_t first_row;
  int64_t end_row;
  int64_t first_column;
  int64_t end_column;
};

/// The columns of a part are units.
template <class T>
struct CellLoops {
  /// The loops of this machine.
  static CellLoops best();

  void (*advance)(const CellStep<T>& step, const StepPart& part);
  void (*retreat)(const CellStepBackward<T>& step, const StepPart& part);
};

/// The width of this machine's vectors.
int64_t vector_bytes();

/// Adds to each of `count` log-probabilities in `next` that of arriving at its state: from the same
/// state of `last`, the one before, or where `may_skip` is not 0 the one before that.
void add_arrivals(double* next, const double* last, const double* may_skip, int64_t count);

}  // namespace opsmith::cpu
