#include <cblas.h>
#include <opsmith/core/error.h>
#include <opsmith/kernels/cpu/gemm/openblas.h>
#include <opsmith/kernels/cpu/linalg/lapack.h>

#include <algorithm>
#include <limits>

namespace opsmith::cpu {
namespace {

/// Declared here because not every package of OpenBLAS has lapack.h. Fortran passes the lengths of
/// strings last.
using Gesvd = void(const char* jobu, const char* jobvt, const blasint* m, const blasint* n,
                   double* a, const blasint* lda, double* s, double* u, const blasint* ldu,
                   double* vt, const blasint* ldvt, double* work, const blasint* lwork,
                   blasint* info, size_t jobu_length, size_t jobvt_length);

// Found on loading and not on first use, so that a fork cannot catch it half done.
const auto dgesvd = find_in_openblas<Gesvd>("dgesvd_");

/// LAPACK works out offsets and workspace sizes, some several times this, in its own integers.
constexpr int64_t kMaxElements = std::numeric_limits<blasint>::max() / 4;

/// Given this size of workspace, LAPACK only writes there how much it would like.
constexpr int64_t kAskForSize = -1;

}  // namespace

SingularValues::SingularValues(int64_t rows, int64_t columns)
    : rows_(rows), columns_(columns), workspace_(1) {
  if (dgesvd == nullptr) throw Error("this OpenBLAS was built without LAPACK");
  if (rows * columns > kMaxElements) {
    throw ValueError("a matrix must have at most ", kMaxElements, " elements for LAPACK, but has ",
                     rows * columns);
  }
  values_.resize(std::min(rows, columns));
  call_lapack(workspace_.data(), kAskForSize);
  workspace_.resize(static_cast<size_t>(workspace_[0]));
}

const std::vector<double>& SingularValues::of(double* matrix) {
  call_lapack(matrix, std::ssize(workspace_));
  return values_;
}

void SingularValues::call_lapack(double* matrix, int64_t workspace_size) {
  const auto rows = static_cast<blasint>(rows_);
  const auto columns = static_cast<blasint>(columns_);
  const auto size = static_cast<blasint>(workspace_size);
  const blasint one = 1;
  double no_vectors = 0;
  blasint status = 0;

  OpenBlasCall call;
  call.wait_for_admission();
  dgesvd("N", "N", &rows, &columns, matrix, &rows, values_.data(), &no_vectors, &one, &no_vectors,
         &one, workspace_.data(), &size, &status, 1, 1);
  if (status != 0) throw Error("LAPACK's dgesvd failed with status ", status);
}

}  // namespace opsmith::cpu
