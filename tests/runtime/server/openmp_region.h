// A program's own use of OpenMP, apart so that the tests need not be compiled for it.
#pragma once

#include <functional>

namespace opsmith {

/// Runs `body` on each thread of a parallel region.
void in_openmp_region(int threads, const std::function<void()>& body);

}  // namespace opsmith
