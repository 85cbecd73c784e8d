#include <opsmith/infer/checks.h>

#include "support.h"

namespace opsmith::test {
namespace {

TEST(Checks, HoldATensorToARank) {
  const Tensor x = empty({2, 3});
  EXPECT_NO_THROW(infer::check_rank("image", x, 2));
  EXPECT_NO_THROW(infer::check_min_rank("image", x, 2));
  EXPECT_EQ(error_of<ValueError>([&] { infer::check_rank("image", x, 1); }),
            "image must be 1-d, but has sizes [2, 3]");
  EXPECT_EQ(error_of<ValueError>([&] { infer::check_rank("image", x, 3, 4); }),
            "image must be 3-d to 4-d, but has sizes [2, 3]");
  EXPECT_EQ(error_of<ValueError>([&] { infer::check_min_rank("image", x, 3); }),
            "image must be at least 3-d, but has sizes [2, 3]");
}

TEST(Checks, HoldATensorToTheSizesOfAnother) {
  const Tensor x = empty({2, 3});
  EXPECT_NO_THROW(infer::check_same_sizes("mask", x, "image", x));
  EXPECT_EQ(error_of<ValueError>([&] { infer::check_same_sizes("mask", empty({3}), "image", x); }),
            "mask must have sizes [2, 3] like image, but has [3]");
}

TEST(Checks, BroadcastSizes) {
  EXPECT_EQ(IntList(infer::broadcast_sizes("a", {4, 1, 1}, "b", {3, 0})), IntList({4, 3, 0}));
  EXPECT_EQ(error_of<ValueError>([] { infer::broadcast_sizes("a", {2, 3}, "b", {2}); }),
            "cannot broadcast a [2, 3] with b [2]: the sizes 3 and 2 differ");
}

}  // namespace
}  // namespace opsmith::test
