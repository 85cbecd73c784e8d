#include <cblas.h>
#include <opsmith/kernels/cpu/gemm/blas.h>
#include <opsmith/kernels/cpu/gemm/openblas.h>
#include <opsmith/kernels/cpu/gemm/simd_gemm.h>

namespace opsmith::cpu {
namespace {

// Found on loading and not on first use, so that a fork cannot catch it half done.
const auto sgemm = find_in_openblas<decltype(cblas_sgemm)>("cblas_sgemm");
const auto dgemm = find_in_openblas<decltype(cblas_dgemm)>("cblas_dgemm");

CBLAS_TRANSPOSE transposition(BlasLayout layout) {
  return layout.transposed ? CblasTrans : CblasNoTrans;
}

/// BLAS adds only to what `out` already holds, which a product of depth 0 can put there.
void write_scaled_addend(Gemm product) {
  const GemmGeometry& geometry = product.geometry;
  product.geometry = geometry.cropped(geometry.rows(), geometry.columns(), 0);
  product.alpha = 0;
  simd_gemm(product, GemmMethod::Blocked);
}

template <class T, class Routine>
bool try_routine(Routine routine, const Gemm& product) {
  const GemmGeometry& geometry = product.geometry;
  const auto out = blas_layout(geometry.out());
  const auto left = blas_layout(geometry.left());
  const auto right = blas_layout(geometry.right());
  if (routine == nullptr || !out || out->transposed || !left || !right) return false;

  const OpenBlasCall call;
  if (!call.is_admitted()) return false;
  if (product.addend != nullptr) write_scaled_addend(product);
  routine(CblasRowMajor, transposition(*left), transposition(*right),
          static_cast<blasint>(geometry.rows()), static_cast<blasint>(geometry.columns()),
          static_cast<blasint>(geometry.depth()), product.alpha.to<T>(),
          static_cast<const T*>(product.left), left->leading, static_cast<const T*>(product.right),
          right->leading, product.addend != nullptr ? T{1} : T{0}, static_cast<T*>(product.out),
          out->leading);
  return true;
}

}  // namespace

bool try_blas_gemm(const Gemm& product) {
  if (product.dtype == DType::Float32) return try_routine<float>(sgemm, product);
  if (product.dtype == DType::Float64) return try_routine<double>(dgemm, product);
  return false;
}

}  // namespace opsmith::cpu
