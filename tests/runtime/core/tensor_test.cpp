#include <cmath>

#include "checks.h"

namespace opsmith {
namespace {

TEST(Tensor, KnowsItsGeometry) {
  const Tensor x = allocate({2, 3, 4}, DType::Int16);
  EXPECT_EQ(describe(x), "int16[2, 3, 4]");
  EXPECT_EQ(to_string(x.strides()), "[12, 4, 1]");
  EXPECT_EQ(x.numel(), 24);
  EXPECT_EQ(x.size(-1), 4);
  EXPECT_TRUE(x.is_contiguous());
  EXPECT_ERROR(IndexError, x.size(3), "dim must be in [-3, 2] for a 3-d tensor, but is 3");
}

TEST(Tensor, HoldsValuesOfEveryDType) {
  for (int i = 1; i < kNumDTypes; ++i) {
    const auto dtype = static_cast<DType>(i);
    EXPECT_EQ(values(vector_of({0, 1, 100}, dtype)), (Numbers{0, 1, 100})) << dtype_name(dtype);
    EXPECT_EQ(vector_of({7}, dtype).item<int>(), 7) << dtype_name(dtype);
  }
  EXPECT_EQ(vector_of({0, 0.5}).to_vector<bool>(), (std::vector<bool>{false, true}));
}

TEST(Tensor, RefusesAccessThatCannotWork) {
  const Tensor x = counting({2});
  EXPECT_ERROR(TypeError, x.data<double>(),
               "cannot access the data of a float32 tensor as float64");
  EXPECT_ERROR(ValueError, x.item(), "item: the tensor must have one element, but has sizes [2]");
  EXPECT_ERROR(ValueError, x.to(kMeta).data(), "a tensor on meta has no data");
  EXPECT_ERROR(ValueError, Tensor().data(), "the tensor is undefined");
  EXPECT_ERROR(ValueError, tensor<float>({1, 2, 3}, {2, 2}),
               "tensor: the sizes [2, 2] need 4 values, but got 3");
}

TEST(Tensor, RefusesSizesThatOverflow) {
  constexpr int64_t kHuge = int64_t{1} << 62;
  EXPECT_ERROR(ValueError, allocate({2, -1}, DType::Bool),
               "sizes must not be negative, but are [2, -1]");
  EXPECT_ERROR(ValueError, allocate({kHuge, 0, 2}, DType::Bool),
               "the sizes [4611686018427387904, 0, 2] overflow a 64-bit count of elements");
  EXPECT_ERROR(ValueError, allocate({kHuge}, DType::Float32),
               "a float32 tensor of sizes [4611686018427387904] overflows a 64-bit count of bytes");
  EXPECT_ERROR(ValueError, allocate(std::vector<int64_t>(17, 1), DType::Bool),
               "a tensor has at most 16 dimensions, but this one needs 17");
}

TEST(Tensor, PrintsItsValues) {
  EXPECT_EQ(to_string(counting({2, 2})), "tensor([[1., 2.],\n        [3., 4.]], dtype=float32)");
  EXPECT_EQ(to_string(counting({2000}, DType::Int32)),
            "tensor([   1,    2,    3, ..., 1998, 1999, 2000], dtype=int32)");
  EXPECT_EQ(to_string(allocate({2}, DType::Bool, kMeta)),
            "tensor(..., shape=[2], dtype=bool, device=meta)");
}

TEST(View, SharesDataAndVersionWithItsBase) {
  const Tensor x = counting({2, 3});
  const Tensor column = select(transpose(x, 0, 1), 0, 1);
  EXPECT_TRUE(column.base().is_same(x));
  const uint64_t before = x.version();
  mul_(column, 10);
  EXPECT_EQ(values(x), (Numbers{1, 20, 3, 4, 50, 6}));
  EXPECT_GT(x.version(), before);
}

TEST(Tensor, LetsGoOfWhatItHeldWhenAssignedTo) {
  const Tensor kept = counting({2});
  Tensor handle = kept;
  const Tensor& alias = handle;
  handle = alias;
  EXPECT_EQ(kept.impl().references, 2U);
  [&](auto /*makes this a template*/) { handle = {}; }(0);
  EXPECT_EQ(kept.impl().references, 1U);
}

TEST(View, KeepsItsBaseAlive) {
  float memory[] = {1, 2, 3};
  int releases = 0;
  const BlobOptions options{.release = [](void* count) { ++*static_cast<int*>(count); },
                            .context = &releases};
  Tensor reversed = make_view(from_blob(memory, {3}, DType::Float32, options), {3}, {-1}, 2);
  EXPECT_EQ(values(reversed), (Numbers{3, 2, 1}));
  EXPECT_EQ(releases, 0);
  reversed = Tensor();
  EXPECT_EQ(releases, 1);
}

TEST(View, OfAWeightIsAWeight) {
  const Tensor x = counting({2, 2});
  const Tensor earlier = transpose(x, 0, 1);
  EXPECT_FALSE(earlier.is_weight());
  x.mark_weight();
  EXPECT_TRUE(earlier.is_weight());
  EXPECT_TRUE(select(x, 0, 0).is_weight());
}

TEST(Names, AreGivenFoundAndRemoved) {
  const Tensor x = counting({2, 3}).rename({"N", "C"});
  EXPECT_EQ(x.position("C"), 1);
  EXPECT_EQ(to_string(transpose(x, 0, 1).names()), "[C, N]");
  EXPECT_EQ(to_string(x.to(DType::Float16).names()), "[N, C]");
  EXPECT_FALSE(x.rename({}).has_names());
  EXPECT_FALSE(x.rename({Dimname(), Dimname()}).has_names());
}

TEST(Names, MustFitTheTensor) {
  const Tensor x = counting({2, 3});
  EXPECT_ERROR(ValueError, x.rename({"N"}), "rename: a 2-d tensor needs 2 names, but got [N]");
  EXPECT_ERROR(ValueError, x.rename({"N", "N"}), "rename: N is repeated in [N, N]");
  EXPECT_ERROR(ValueError, Dimname("2d"),
               "a dimension's name must be an identifier, but is \"2d\"");
}

TEST(Scalar, RemembersItsKind) {
  EXPECT_EQ(Scalar(true).dtype(), DType::Bool);
  EXPECT_EQ(Scalar(uint8_t{1}).dtype(), DType::Int64);
  EXPECT_EQ(Scalar(1.0F).dtype(), DType::Float64);
  EXPECT_EQ(Scalar(INT64_MAX).to<int64_t>(), INT64_MAX);
  EXPECT_EQ(to_string(Scalar(2.0)), "2.0");
}

TEST(Scalar, ConvertsEveryValueToEveryType) {
  EXPECT_EQ(Scalar(300).to<uint8_t>(), 44);
  EXPECT_EQ(Scalar(-2.9).to<int32_t>(), -2);
  EXPECT_EQ(Scalar(1e300).to<int64_t>(), INT64_MAX);
  EXPECT_EQ(Scalar(NAN).to<int64_t>(), 0);
  // Just above a tie, which rounding to float32 first would turn into the tie itself.
  EXPECT_EQ(static_cast<float>(Scalar(1 + 0x1p-11 + 0x1p-40).to<Float16>()), 1 + 0x1p-10F);
}

TEST(Device, IsReadFromText) {
  EXPECT_EQ(Device("meta"), kMeta);
  EXPECT_EQ(Device("cuda:3").index(), 3);
  EXPECT_ERROR(ValueError, Device("cpu:1"),
               "the index of device \"cpu:1\" must be a number in [0, 0]");
}

}  // namespace
}  // namespace opsmith
