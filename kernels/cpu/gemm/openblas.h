// Finding OpenBLAS's routines, and calling them safely.
#pragma once

namespace opsmith::cpu {

/// Null if OpenBLAS has no such symbol. The linker would bind the name to the first BLAS in the
/// process, which is MKL once PyTorch is loaded.
void* find_openblas_symbol(const char* name);

template <class Routine>
Routine* find_in_openblas(const char* name) {
  return reinterpret_cast<Routine*>(find_openblas_symbol(name));
}

/// Counts a call, and keeps OpenBLAS on this thread while it lasts. OpenBLAS takes its thread count
/// from an OpenMP setting that belongs to the calling thread, so nobody else sees the change.
class OpenBlasCall {
 public:
  OpenBlasCall();
  OpenBlasCall(const OpenBlasCall&) = delete;
  OpenBlasCall& operator=(const OpenBlasCall&) = delete;
  ~OpenBlasCall();

  /// OpenBLAS may be called only if this is true.
  bool is_admitted() const { return admitted_; }

  /// For work that has no other way to be done. Throws if no call can ever be admitted.
  void wait_for_admission();

 private:
  int saved_threads_;
  bool admitted_;
};

}  // namespace opsmith::cpu
