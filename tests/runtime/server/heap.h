// The test program's own malloc, which counts what is live and fails on demand.
#pragma once

#include <cstdint>

namespace opsmith {

enum class Sanitizer { None, Address, Thread };

Sanitizer sanitizer();

/// What all threads have allocated and not freed.
int64_t live_bytes();

enum class Shortage { Brief, Lasting };

/// Until the end of the scope, allocation number `index` of any thread fails, and in a lasting
/// shortage all later ones too. Those of OpenMP, OpenBLAS and the dynamic loader are left alone,
/// since they would end the process. It does nothing under ThreadSanitizer.
class FailingAllocation {
 public:
  FailingAllocation(int64_t index, Shortage shortage);
  ~FailingAllocation();
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;

  /// Whether the latest of these got as far as that allocation.
  static bool was_reached();
};

}  // namespace opsmith
