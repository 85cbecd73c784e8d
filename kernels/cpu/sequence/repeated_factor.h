// The right factor of a product that every time step takes, prepared once for all of them.
#pragma once

#include <opsmith/core/tensor.h>
#include <opsmith/kernels/cpu/gemm/panels.h>
#include <opsmith/kernels/cpu/sequence/step_loops.h>

namespace opsmith::cpu {

/// The matrix is float32 or float64. Its columns form equal groups, one for each gate.
class RepeatedFactor {
 public:
  RepeatedFactor(const Tensor& matrix, int64_t groups, const TimeSteps& steps);

  int64_t depth() const { return depth_; }
  int64_t groups() const { return groups_; }
  int64_t group_columns() const { return group_columns_; }
  /// A part of a product starts at a multiple of this, within each group.
  int64_t panel_columns() const { return panel_columns_; }

  /// These rows, and these columns of each group, of `out = left @ matrix`, on the calling thread.
  /// Both are packed. An element has the same bits in any part.
  void multiply(void* out, const void* left, const StepPart& part) const;

  /// Reverses the order of the groups, so that a step starts with what the last left in the cache.
  void turn() { is_turned_ = !is_turned_; }

 private:
  void pack_panels(const Source& matrix);
  char* panel(int64_t group, int64_t column) const;
  void multiply_by_panel(const Target& out, const Source& left, int64_t rows, int64_t columns,
                         const char* panel, const char* next_panel) const;

  DType dtype_;
  int64_t depth_;
  int64_t groups_;
  int64_t group_columns_;
  int64_t panel_columns_;
  bool has_panels_;
  bool is_turned_ = false;
  Tensor storage_;  // the panels, or else the matrix with dense columns
  char* data_ = nullptr;
};

}  // namespace opsmith::cpu
