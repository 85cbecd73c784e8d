#include <cblas.h>
#include <dlfcn.h>
#include <omp.h>
#include <opsmith/core/error.h>
#include <opsmith/kernels/cpu/gemm/openblas.h>
#include <pthread.h>
#include <sched.h>

#include <atomic>

namespace opsmith::cpu {
namespace {

/// Each call in progress takes one of OpenBLAS's buffers, of which every build has at least 50.
/// When they run out it prints a warning or ends the process.
constexpr int kMaxCalls = 48;
constinit std::atomic<int> calls_in_progress = 0;

/// A call that a fork cut off may hold a lock in OpenBLAS, so such a child stays out of it.
constinit std::atomic<bool> was_cut_off = false;

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    if (calls_in_progress != 0) was_cut_off = true;
  });
}

bool try_to_enter() {
  if (was_cut_off) return false;
  if (++calls_in_progress <= kMaxCalls) return true;
  --calls_in_progress;
  return false;
}

}  // namespace

void* find_openblas_symbol(const char* name) {
  // The library is known by a name that only OpenBLAS has.
  Dl_info library;
  if (dladdr(reinterpret_cast<void*>(&openblas_get_config), &library) == 0) return nullptr;
  void* handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return handle == nullptr ? nullptr : dlsym(handle, name);
}

OpenBlasCall::OpenBlasCall() : saved_threads_(omp_get_max_threads()), admitted_(try_to_enter()) {
  omp_set_num_threads(1);
}

OpenBlasCall::~OpenBlasCall() {
  omp_set_num_threads(saved_threads_);
  if (admitted_) --calls_in_progress;
}

void OpenBlasCall::wait_for_admission() {
  while (!admitted_) {
    if (was_cut_off) {
      throw Error("cannot use OpenBLAS in a process that was forked while a thread was in it");
    }
    sched_yield();
    admitted_ = try_to_enter();
  }
}

}  // namespace opsmith::cpu
