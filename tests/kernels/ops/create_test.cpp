#include "support.h"

namespace opsmith::test {
namespace {

TEST(Empty, HasTheGivenDtypeDeviceAndFormat) {
  EXPECT_EQ(describe(empty({2, 3})), "float32[2, 3]");
  const Tensor image = empty({2, 3, 4, 5}, DType::Int8, kMeta, MemoryFormat::ChannelsLast);
  EXPECT_EQ(describe(image), "int8[2, 3, 4, 5] on meta");
  EXPECT_EQ(image.strides(), IntList({60, 1, 15, 3}));
}

TEST(Empty, RefusesImpossibleSizes) {
  EXPECT_EQ(error_of<ValueError>([] { empty({2, -1}); }),
            "empty: sizes must not be negative, but are [2, -1]");
  EXPECT_THROW(empty({int64_t{1} << 40, int64_t{1} << 40}), ValueError);
  EXPECT_THROW(empty({2, 3}, std::nullopt, std::nullopt, MemoryFormat::ChannelsLast), ValueError);
}

TEST(Full, TakesItsDtypeFromTheValueUnlessGivenOne) {
  EXPECT_EQ(describe(full({2}, 1.0)), "float32[2]");
  EXPECT_EQ(describe(full({2}, 1)), "int64[2]");
  EXPECT_EQ(describe(full({}, true)), "bool[]");
  EXPECT_EQ(describe(full({0}, 1, DType::Float16, kMeta)), "float16[0] on meta");
  EXPECT_EQ(describe(zeros({2})), "float32[2]");
}

TEST(Full, TakesValuesUpToTheEdgeOfTheRange) {
  EXPECT_EQ(full({}, INT64_MAX).item<int64_t>(), INT64_MAX);
  EXPECT_EQ(full({}, -0x1p63, DType::Int64).item<int64_t>(), INT64_MIN);
  EXPECT_EQ(values_of(full({2}, -128, DType::Int8)), Values(2, -128));
  EXPECT_EQ(values_of(full({2}, 255.5, DType::UInt8)), Values(2, 255));
  EXPECT_EQ(values_of(full({2}, -1, DType::UInt8)), Values(2, 255));
  EXPECT_EQ(values_of(full({2}, 300, DType::Bool)), Values(2, 1));
  EXPECT_EQ(values_of(full({2}, 65504, DType::Float16)), Values(2, 65504));
  EXPECT_EQ(values_of(full({2}, -kInf, DType::Float16)), Values(2, -kInf));
}

TEST(Full, RefusesAValueThatTheDtypeCannotHold) {
  EXPECT_EQ(error_of<ValueError>([] { full({2}, 128, DType::Int8); }),
            "full: fill_value must be in the range of int8, but is 128");
  const std::pair<Scalar, DType> cases[] = {
      {-256, DType::UInt8},    {-1.0, DType::UInt8},    {256.0, DType::UInt8},
      {kNan, DType::Int32},    {kInf, DType::Int64},    {0x1p63, DType::Int64},
      {65505, DType::Float16}, {1e39, DType::BFloat16}, {-1e39, DType::Float32},
  };
  for (const auto& [value, dtype] : cases) {
    EXPECT_THROW(full({2}, value, dtype), ValueError)
        << to_string(value) << " in " << dtype_name(dtype);
  }
}

}  // namespace
}  // namespace opsmith::test
