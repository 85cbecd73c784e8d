// The routines that we take from OpenBLAS's LAPACK. Each runs on the calling thread.
//
// The routine is always OpenBLAS's. The dynamic linker binds the calls that it makes in turn, so
// they go to another LAPACK if one was loaded first, and that may change the last bits.
#pragma once

#include <cstdint>
#include <vector>

namespace opsmith::cpu {

/// Finds the singular values of matrices of one size, which is not empty.
class SingularValues {
 public:
  SingularValues(int64_t rows, int64_t columns);

  /// `matrix` is packed column by column, and is overwritten. It must be finite: on anything else
  /// LAPACK prints a message or never returns.
  const std::vector<double>& of(double* matrix);

 private:
  void call_lapack(double* matrix, int64_t workspace_size);

  int64_t rows_;
  int64_t columns_;
  std::vector<double> values_;
  std::vector<double> workspace_;
};

}  // namespace opsmith::cpu
