// What Python's arrays never do. tests/python has the exchanges with NumPy and PyTorch.
#include <opsmith/core/dlpack.h>

#include "checks.h"

namespace opsmith {
namespace {

/// Another library's 2 by 2 array, which starts one element into its memory and has no strides.
class DLPackImport : public testing::Test {
 protected:
  float memory_[5] = {0, 1, 2, 3, 4};
  int64_t sizes_[2] = {2, 2};
  int deletions_ = 0;
  DLManagedTensorVersioned managed_{
      .version = {1, 9},
      .manager_ctx = &deletions_,
      .deleter = [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      .flags = 0,
      .dl_tensor = {memory_, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, sizes_, nullptr, sizeof(float)}};
};

TEST_F(DLPackImport, AppliesTheOffsetAndTakesNoStridesAsContiguous) {
  EXPECT_EQ(values(from_dlpack(&managed_)), (Numbers{1, 2, 3, 4}));
}

TEST_F(DLPackImport, CallsTheDeleterOnceAfterTheLastView) {
  Tensor row = select(from_dlpack(&managed_), 0, 1);
  EXPECT_EQ(deletions_, 0);
  row = {};
  EXPECT_EQ(deletions_, 1);
}

TEST_F(DLPackImport, LeavesARefusedArrayToItsOwner) {
  sizes_[0] = -2;
  EXPECT_THROW(from_dlpack(&managed_), ValueError);
  managed_.dl_tensor.dtype.lanes = 4;
  EXPECT_THROW(from_dlpack(&managed_), TypeError);
  managed_.dl_tensor.dtype.lanes = 1;
  managed_.dl_tensor.device = {kDLMetal, 0};
  EXPECT_ERROR(ValueError, from_dlpack(&managed_),
               "the array must be on cpu or cuda, but is on DLPack device (8, 0)");
  managed_.version = {2, 0};
  EXPECT_ERROR(ValueError, from_dlpack(&managed_), "the array must use DLPack 1.x, but uses 2.0");
  EXPECT_EQ(deletions_, 0);
}

TEST(DLPackExport, OutlivesItsTensorAndKeepsItsStrides) {
  const Tensor back = from_dlpack(to_dlpack(transpose(counting({2, 3}), 0, 1)));
  EXPECT_EQ(to_string(back.strides()), "[1, 3]");
  EXPECT_EQ(values(back), (Numbers{1, 4, 2, 5, 3, 6}));
}

TEST(DLPackExport, RefusesAnUndefinedTensor) {
  EXPECT_ERROR(ValueError, to_dlpack(Tensor()), "cannot export an undefined tensor");
}

}  // namespace
}  // namespace opsmith
