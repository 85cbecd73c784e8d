// The one way in which kernels use threads.
#pragma once

#include <opsmith/core/export.h>

#include <cstdint>

namespace opsmith {

/// How many threads an op may use. The default is OpenMP's; it is 1 in a forked child.
OPSMITH_API int get_num_threads();

/// Sets opsmith's own count. That of other OpenMP users in the process stays as it is.
OPSMITH_API void set_num_threads(int count);

namespace detail {

using RangeTask = void (*)(const void* context, int64_t begin, int64_t end);

OPSMITH_API void run_parallel(int64_t count, int64_t grain, RangeTask task, const void* context);

}  // namespace detail

/// Calls `body(begin, end)` on ranges that cover [0, count), at most one for each thread. No range
/// is shorter than `grain`, so small work never wakes the pool. Inside another parallel region it
/// makes one call. The first exception is rethrown once every range has ended.
///
/// The ranges depend on the thread count, so results must not depend on where they are cut.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  if (count <= 0) return;
  if (count / 2 < grain) {
    body(int64_t{0}, count);
    return;
  }
  const auto task = [](const void* context, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(context))(begin, end);
  };
  detail::run_parallel(count, grain, task, &body);
}

}  // namespace opsmith
