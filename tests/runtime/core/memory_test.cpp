#include <opsmith/core/overlap.h>

#include <thread>

#include "checks.h"

namespace opsmith {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

Tensor bytes(int64_t count) { return allocate({count}, DType::UInt8); }

class BlockCache : public testing::Test {
 protected:
  void SetUp() override {
    set_cpu_cache_limit(0);
    set_cpu_cache_limit(4 * kMebibyte);
  }
  void TearDown() override { set_cpu_cache_limit(limit_before_); }

 private:
  size_t limit_before_ = cpu_cache_limit();
};

TEST_F(BlockCache, ReusesAFreedBlock) {
  const void* first = bytes(kMebibyte).data();
  EXPECT_EQ(cpu_cached_bytes(), kMebibyte);
  const Tensor second = bytes(kMebibyte - 100);
  EXPECT_EQ(second.data(), first);
  EXPECT_EQ(cpu_cached_bytes(), 0U);
}

TEST_F(BlockCache, StaysWithinItsLimit) {
  std::vector<Tensor> held(10);
  for (Tensor& tensor : held) {
    tensor = bytes(kMebibyte);
  }
  held.clear();
  EXPECT_EQ(cpu_cached_bytes(), 4 * kMebibyte);
  bytes(5 * kMebibyte);
  EXPECT_EQ(cpu_cached_bytes(), 4 * kMebibyte);
  set_cpu_cache_limit(kMebibyte);
  EXPECT_EQ(cpu_cached_bytes(), kMebibyte);
}

TEST(Allocation, ThatFailsIsAnException) {
  EXPECT_ERROR(MemoryError, bytes(int64_t{1} << 60),
               "cannot allocate 1152921504606846976 bytes on cpu for uint8[1152921504606846976]");
}

TEST(Allocation, OfEverySmallSizeIsAlignedAndApart) {
  for (int round = 0; round < 2; ++round) {
    std::vector<Tensor> held;
    for (int64_t count = 1; count < 4200; count += 13) {
      held.push_back(full({count}, count % 251, DType::UInt8));
    }
    for (const Tensor& tensor : held) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % 64, 0U);
      EXPECT_EQ(sum(tensor).item<int64_t>(), tensor.numel() * (tensor.numel() % 251));
    }
  }
}

TEST(Allocation, OfALargeBlockStartsAPage) {
  for (const int64_t count : {kMebibyte / 16, kMebibyte + 1, 2 * kMebibyte, 5 * kMebibyte}) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(bytes(count).data()) % 4096, 0U) << count;
  }
}

TEST(Allocation, OutlivesItsThread) {
  Tensor made;
  std::thread([&] { made = slice(counting({3}), 0, 1); }).join();
  EXPECT_EQ(values(made), (Numbers{2, 3}));
}

TEST(Overlap, IsFoundByAddress) {
  float memory[8] = {};
  const Tensor low = from_blob(memory, {4}, DType::Float32);
  const Tensor high = from_blob(memory + 4, {4}, DType::Float32);
  const Tensor backwards = from_blob(memory + 4, {2}, DType::Float32, {.strides = {-1}});
  EXPECT_FALSE(detail::may_overlap(low, high));
  EXPECT_TRUE(detail::may_overlap(low, backwards));
  EXPECT_TRUE(detail::is_exact_alias(low, from_blob(memory, {4}, DType::Float32)));
  EXPECT_FALSE(detail::is_exact_alias(low, from_blob(memory, {4}, DType::Int32)));
}

TEST(Overlap, WithinOneTensorIsFoundByStrides) {
  const Tensor x = counting({6});
  EXPECT_TRUE(detail::may_overlap_itself(make_view(x, {2, 3}, {0, 1})));
  EXPECT_TRUE(detail::may_overlap_itself(make_view(x, {2, 3}, {2, 1})));
  EXPECT_FALSE(detail::may_overlap_itself(make_view(x, {2, 3}, {1, 2})));
  EXPECT_FALSE(detail::may_overlap_itself(make_view(x, {1, 3}, {0, 2})));
}

}  // namespace
}  // namespace opsmith
