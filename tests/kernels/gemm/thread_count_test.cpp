// A program of its own, so that it starts with no pool of threads. A death test would have to
// execute its program again, which an emulator cannot do.
#include <gtest/gtest.h>
#include <omp.h>
#include <opsmith/core/parallel.h>
#include <opsmith/ops.h>

#include <filesystem>

namespace opsmith {
namespace {

int64_t threads_in_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(OpenBlas, StartsNoMoreThreadsThanOpsmithMayUse) {
  omp_set_num_threads(8);
  const int64_t before = threads_in_process();
  for (const int count : {1, 3}) {
    set_num_threads(count);
    mm(ones({130, 700}, DType::Float64), ones({700, 140}, DType::Float64));
    EXPECT_EQ(threads_in_process() - before, count - 1);
  }
}

}  // namespace
}  // namespace opsmith
