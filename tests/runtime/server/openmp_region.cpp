#include "openmp_region.h"

namespace opsmith {

void in_openmp_region(int threads, const std::function<void()>& body) {
#pragma omp parallel num_threads(threads)
  body();
}

}  // namespace opsmith
