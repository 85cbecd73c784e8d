#include <gtest/gtest.h>
#include <opsmith/core/error.h>
#include <opsmith/core/parallel.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

namespace opsmith {
namespace {

using Ranges = std::vector<std::pair<int64_t, int64_t>>;

Ranges ranges_of(int64_t count, int64_t grain) {
  std::mutex mutex;
  Ranges ranges;
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    const std::lock_guard lock(mutex);
    ranges.emplace_back(begin, end);
  });
  std::ranges::sort(ranges);
  return ranges;
}

class ParallelFor : public testing::Test {
 protected:
  void SetUp() override { set_num_threads(3); }
  void TearDown() override { set_num_threads(count_before_); }

 private:
  int count_before_ = get_num_threads();
};

TEST_F(ParallelFor, CoversTheRangeOnce) {
  EXPECT_EQ(ranges_of(10, 1), (Ranges{{0, 4}, {4, 7}, {7, 10}}));
  EXPECT_EQ(ranges_of(0, 1), Ranges{});
}

TEST_F(ParallelFor, MakesNoRangeShorterThanTheGrain) {
  EXPECT_EQ(ranges_of(10, 5), (Ranges{{0, 5}, {5, 10}}));
  EXPECT_EQ(ranges_of(9, 5), (Ranges{{0, 9}}));
}

TEST_F(ParallelFor, RethrowsOnceEveryRangeHasEnded) {
  std::atomic<int> finished = 0;
  const auto body = [&](int64_t begin, int64_t /*end*/) {
    if (begin == 1) throw IndexError("range ", begin);
    ++finished;
  };
  EXPECT_THROW(parallel_for(3, 1, body), IndexError);
  EXPECT_EQ(finished, 2);
}

TEST_F(ParallelFor, MakesOneCallWhenNested) {
  parallel_for(3, 1, [](int64_t, int64_t) { EXPECT_EQ(ranges_of(10, 1), (Ranges{{0, 10}})); });
}

TEST_F(ParallelFor, RunsSeriallyInAForkedChild) {
  ASSERT_EQ(ranges_of(10, 1).size(), 3U);
  const pid_t child = fork();
  ASSERT_NE(child, -1);
  if (child == 0) {
    alarm(60);  // the fault is a hang
    set_num_threads(3);
    _exit(ranges_of(10, 1) == Ranges{{0, 10}} ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(ParallelFor, RefusesAThreadCountBelowOne) {
  EXPECT_THROW(set_num_threads(0), ValueError);
  EXPECT_EQ(get_num_threads(), 3);
}

}  // namespace
}  // namespace opsmith
