// The three ways to scatter. In each, one thread makes a total from start to end.
#pragma once

#include <opsmith/kernels/cpu/index/scatter_loops.h>

namespace opsmith::cpu {

/// The lines of a scatter that have indices, as a nest whose first loop runs over neighbours.
class ScatterLines {
 public:
  explicit ScatterLines(const Scatter& scatter);

  /// Matrices with a row for each of some neighbouring lines, and a column for each position.
  struct Operands {
    Target out;
    Source self;
    Source index;
    Source src;
  };

  const LoopNest& nest() const { return nest_; }
  int64_t neighbours() const { return nest_[0].size; }

  /// Those of the first line, or of the lines that start at a tile of the nest.
  const Operands& first() const { return first_; }
  Operands at(const Tile& tile) const;

  /// Whether neighbouring lines lie closer together in the result than a line's places do.
  bool are_interleaved() const {
    return neighbours() > 1 && runs_across(first_.out.stride, first_.out.row_stride);
  }

 private:
  LoopNest nest_;
  Operands first_;
};

/// Whether the totals can be kept in the result itself.
bool can_fold_in_result(const Scatter& scatter);

/// Writes each line that has indices, whole, unless it is in place and folds in the result. It
/// throws when it comes to a bad index.
void scatter_by_elements(const Scatter& scatter, const ScatterLines& lines);

// These two are in place, take checked indices, and write only the places that have terms.

/// For neighbouring lines that share their indices.
void scatter_by_rows(const Scatter& scatter, const ScatterLines& lines);

/// For lines with far more places than terms, and int64 indices.
void scatter_sparsely(const Scatter& scatter, const ScatterLines& lines);

}  // namespace opsmith::cpu
