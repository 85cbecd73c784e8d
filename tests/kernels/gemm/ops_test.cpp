// The arguments that mm, addmm and linear take and refuse.
#include <gmock/gmock.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/ops.h>

#include "reference.h"

namespace opsmith::gemm_test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr DType kFloat = DType::Float32;

Tensor transposed(const Tensor& weight) { return transpose(weight, 0, -1); }

template <class Exception>
auto fails_with(const char* message) {
  return testing::ThrowsMessage<Exception>(testing::StrEq(message));
}

TEST(Linear, TakesInputOfAnyRankAndAWeightOfOneOrTwoDimensions) {
  for (const DType dtype : {kFloat, DType::BFloat16, DType::Int64}) {
    for (const Dims& sizes : {Dims{5}, Dims{3, 5}, Dims{2, 3, 5}, Dims{2, 1, 30, 5}}) {
      const Tensor input = random_dense(sizes, dtype);
      const Tensor matrix = random_dense({4, 5}, dtype);
      const Tensor vector = random_dense({5}, dtype);
      const Tensor bias = random_dense({4}, dtype);
      const Tensor number = random_dense({}, dtype);
      EXPECT_TRUE(is_product(linear(input, matrix), input, transposed(matrix)));
      EXPECT_TRUE(is_product(linear(input, matrix, bias), input, transposed(matrix), bias));
      EXPECT_TRUE(is_product(linear(input, vector), input, vector));
      EXPECT_TRUE(is_product(linear(input, vector, number), input, vector, number));
    }
  }
}

TEST(Linear, TakesInputWhoseRowsHaveNoCommonStride) {
  const Tensor weight = random_dense({4, 5}, kFloat);
  for (const Dims& strides : {Dims{5, 10, 1}, Dims{0, 5, 1}, Dims{40, -10, 2}, Dims{3, 1, 6}}) {
    const Tensor input = random_strided({2, 3, 5}, strides, kFloat);
    EXPECT_TRUE(is_product(linear(input, weight), input, transposed(weight))) << to_string(strides);
  }
}

TEST(Linear, BroadcastsTheBiasToTheResult) {
  const Tensor input = random_dense({2, 3, 5}, kFloat);
  const Tensor matrix = random_dense({4, 5}, kFloat);
  for (const Dims& sizes :
       {Dims{}, Dims{1}, Dims{3, 4}, Dims{3, 1}, Dims{2, 1, 4}, Dims{2, 3, 4}}) {
    const Tensor bias = random_dense(sizes, kFloat);
    EXPECT_TRUE(is_product(linear(input, matrix, bias), input, transposed(matrix), bias));
  }
  const Tensor vector = random_dense({5}, kFloat);
  for (const Dims& sizes : {Dims{1}, Dims{3}, Dims{2, 1}, Dims{2, 3}}) {
    const Tensor bias = random_dense(sizes, kFloat);
    EXPECT_TRUE(is_product(linear(input, vector, bias), input, vector, bias));
  }
}

TEST(Linear, WithNoInputFeaturesGivesTheBias) {
  const Tensor weight = filled({4, 0}, 0, kFloat);
  for (const Dims& strides : {Dims{3, 1, 1}, Dims{1, 2, 1}, Dims{0, 0, 1}}) {
    const Tensor result =
        linear(random_strided({2, 3, 0}, strides, kFloat), weight, filled({4}, 7, kFloat));
    EXPECT_EQ(to_string(result.sizes()), "[2, 3, 4]");
    EXPECT_THAT(values_of(result), Each(7));
  }
}

TEST(Matmul, GivesEmptyResults) {
  const Tensor square = random_dense({3, 3}, kFloat);
  EXPECT_EQ(to_string(mm(filled({0, 3}, 0, kFloat), square).sizes()), "[0, 3]");
  EXPECT_EQ(to_string(linear(square, filled({0, 3}, 0, kFloat)).sizes()), "[3, 0]");
}

TEST(Matmul, WrapsIntegers) {
  const Tensor row = tensor<int8_t>({100, 100, -128}, {1, 3});
  const Tensor column = tensor<int8_t>({2, 1, -1}, {3, 1});
  EXPECT_THAT(values_of(mm(row, column)), ElementsAre(428 - 512));
}

TEST(Matmul, WritesOverItsOwnOperands) {
  const Tensor addend = random_matrix(40, 40, kFloat, Layout::PaddedRows);
  const Tensor left = random_matrix(40, 40, kFloat);
  const Tensor right = random_matrix(40, 40, kFloat, Layout::Columns);

  const Tensor in_place = random_matrix(40, 40, kFloat, Layout::PaddedRows);
  addmm_(in_place, left, right, 2, 3);
  EXPECT_TRUE(is_product(in_place, left, right, addend, 2, 3));

  const Tensor out = random_matrix(40, 40, kFloat);
  addmm_out(out, addend, out, right);
  EXPECT_TRUE(is_product(out, left, right, addend));
}

TEST(Matmul, GivesShapesOnMeta) {
  const auto meta = [](IntList sizes) { return allocate(sizes, DType::BFloat16, kMeta); };
  EXPECT_EQ(describe(mm(meta({2, 3}), meta({3, 5}))), "bfloat16[2, 5] on meta");
  EXPECT_EQ(describe(addmm(meta({5}), meta({2, 3}), meta({3, 5}))), "bfloat16[2, 5] on meta");
  EXPECT_EQ(describe(linear(meta({7, 2, 3}), meta({5, 3}), meta({5}))),
            "bfloat16[7, 2, 5] on meta");
  EXPECT_EQ(describe(linear(meta({3}), meta({3}))), "bfloat16[] on meta");
}

/// Errors come from the shape rules, so they are the same on every device.
class MatmulError : public testing::TestWithParam<Device> {
 protected:
  static Tensor make(IntList sizes, DType dtype = kFloat) {
    return allocate(sizes, dtype, GetParam());
  }
};

INSTANTIATE_TEST_SUITE_P(Devices, MatmulError, testing::Values(kCpu, kMeta),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(MatmulError, GivesInnerSizesThatDiffer) {
  EXPECT_THAT(
      [] { mm(make({2, 3}), make({4, 5})); },
      fails_with<ValueError>(
          "mm: cannot multiply self [2, 3] by mat2 [4, 5]: the inner sizes 3 and 4 differ"));
  EXPECT_THAT([] { addmm(make({}), make({2, 3}), make({4, 5})); },
              fails_with<ValueError>("addmm: cannot multiply mat1 [2, 3] by mat2 [4, 5]: "
                                     "the inner sizes 3 and 4 differ"));
  EXPECT_THAT([] { linear(make({7, 2, 3}), make({3, 5})); },
              fails_with<ValueError>("linear: cannot multiply input [7, 2, 3] by the transpose of "
                                     "weight [3, 5]: the inner sizes 3 and 5 differ"));
}

TEST_P(MatmulError, NamesTheArgumentOfTheWrongRank) {
  EXPECT_THAT([] { mm(make({3}), make({3, 5})); },
              fails_with<ValueError>("mm: self must be 2-d, but has sizes [3]"));
  EXPECT_THAT([] { mm(make({2, 3}), make({1, 3, 5})); },
              fails_with<ValueError>("mm: mat2 must be 2-d, but has sizes [1, 3, 5]"));
  EXPECT_THAT([] { linear(make({}), make({3, 1})); },
              fails_with<ValueError>("linear: input must be at least 1-d, but has sizes []"));
  EXPECT_THAT([] { linear(make({3}), make({1, 1, 3})); },
              fails_with<ValueError>("linear: weight must be 1-d to 2-d, but has sizes [1, 1, 3]"));
}

TEST_P(MatmulError, NamesTheArgumentOfAnotherDtype) {
  const Tensor single = make({2, 2});
  const Tensor half = make({2, 2}, DType::Float16);
  EXPECT_THAT([&] { mm(single, half); },
              fails_with<TypeError>("mm: mat2 must be float32 like self, but is float16"));
  EXPECT_THAT([&] { addmm(half, single, single, 0); },
              fails_with<TypeError>("addmm: self must be float32 like mat1, but is float16"));
  EXPECT_THAT([&] { linear(single, half); },
              fails_with<TypeError>("linear: weight must be float32 like input, but is float16"));
  EXPECT_THAT([&] { linear(single, single, half); },
              fails_with<TypeError>("linear: bias must be float32 like input, but is float16"));
  EXPECT_THAT([] { mm(make({2, 2}, DType::Bool), make({2, 2}, DType::Bool)); },
              testing::ThrowsMessage<TypeError>(HasSubstr("bool")));
}

TEST_P(MatmulError, RefusesAnAddendThatDoesNotBroadcast) {
  EXPECT_THAT([] { addmm(make({1, 2, 5}), make({2, 3}), make({3, 5})); },
              fails_with<ValueError>("addmm: self must broadcast to the sizes [2, 5] of the "
                                     "product, but has [1, 2, 5]"));
  EXPECT_THAT([] { linear(make({2, 3}), make({5, 3}), make({3})); },
              fails_with<ValueError>(
                  "linear: bias must broadcast to the sizes [2, 5] of the result, but has [3]"));
}

TEST_P(MatmulError, RefusesScalesThatIntegersCannotHold) {
  const Tensor bytes = make({2, 2}, DType::Int8);
  EXPECT_THAT([&] { addmm(bytes, bytes, bytes, 0.5); },
              fails_with<TypeError>("addmm: beta must be an integer for int8 tensors, but is 0.5"));
  EXPECT_THAT(
      [&] { addmm(bytes, bytes, bytes, 1, 2.5); },
      fails_with<TypeError>("addmm: alpha must be an integer for int8 tensors, but is 2.5"));
  EXPECT_THAT([&] { addmm(bytes, bytes, bytes, 1, 300); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("alpha"), HasSubstr("300"))));
}

}  // namespace
}  // namespace opsmith::gemm_test
