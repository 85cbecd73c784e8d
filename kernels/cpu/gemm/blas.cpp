#include <cblas.h>
#include <dlfcn.h>
#include <omp.h>
#include <opsmith/kernels/cpu/gemm/blas.h>
#include <opsmith/kernels/cpu/gemm/simd_gemm.h>
#include <pthread.h>

#include <atomic>

namespace opsmith::cpu {
namespace {

struct Routines {
  decltype(&cblas_sgemm) sgemm = nullptr;
  decltype(&cblas_dgemm) dgemm = nullptr;
};

constinit Routines routines;

/// Each call in progress takes one of OpenBLAS's buffers, of which every build has at least 50.
/// When they run out it prints a warning or ends the process.
constexpr int kMaxCalls = 48;
constinit std::atomic<int> calls_in_progress = 0;

/// The linker binds `cblas_sgemm` to the first BLAS in the process, which is MKL once PyTorch is
/// loaded. So the routines are looked up in the library that holds a name only OpenBLAS has.
Routines find_routines() {
  Dl_info library;
  if (dladdr(reinterpret_cast<void*>(&openblas_get_config), &library) == 0) return {};
  void* handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return {};
  return {reinterpret_cast<decltype(&cblas_sgemm)>(dlsym(handle, "cblas_sgemm")),
          reinterpret_cast<decltype(&cblas_dgemm)>(dlsym(handle, "cblas_dgemm"))};
}

/// On loading and not on first use, so that a fork cannot catch it half done.
[[gnu::constructor]] void bind_openblas() {
  routines = find_routines();
  // A call that the fork cut off may hold a lock in OpenBLAS, so such a child stays out of it.
  pthread_atfork(nullptr, nullptr, [] {
    if (calls_in_progress != 0) calls_in_progress = kMaxCalls;
  });
}

/// Counts a call, and keeps OpenBLAS on this thread while it lasts. OpenBLAS takes its thread count
/// from an OpenMP setting that belongs to the calling thread, so nobody else sees the change.
class SerialCall {
 public:
  SerialCall() { omp_set_num_threads(1); }
  SerialCall(const SerialCall&) = delete;
  SerialCall& operator=(const SerialCall&) = delete;
  ~SerialCall() {
    omp_set_num_threads(saved_threads_);
    --calls_in_progress;
  }

  bool is_admitted() const { return admitted_; }

 private:
  int saved_threads_ = omp_get_max_threads();
  bool admitted_ = ++calls_in_progress <= kMaxCalls;
};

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

  const SerialCall call;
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
  if (product.dtype == DType::Float32) return try_routine<float>(routines.sgemm, product);
  if (product.dtype == DType::Float64) return try_routine<double>(routines.dgemm, product);
  return false;
}

}  // namespace opsmith::cpu
