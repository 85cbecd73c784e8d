#include <gmock/gmock.h>
#include <opsmith/core/error.h>
#include <opsmith/kernels/common/gemm_geometry.h>

namespace opsmith {
namespace {

using testing::FieldsAre;
using testing::HasSubstr;
using testing::Optional;
using testing::ThrowsMessage;

TEST(FoldToMatrix, JoinsTheDimensionsBeforeTheLast) {
  EXPECT_THAT(fold_to_matrix({2, 3, 5}, {30, 10, 2}), Optional(FieldsAre(6, 5, 10, 2)));
  EXPECT_THAT(fold_to_matrix({2, 1, 3, 1, 5}, {-15, 9, -5, 7, 1}),
              Optional(FieldsAre(6, 5, -5, 1)));
  EXPECT_THAT(fold_to_matrix({2, 3, 5}, {0, 0, 1}), Optional(FieldsAre(6, 5, 0, 1)));
  EXPECT_FALSE(fold_to_matrix({2, 3, 5}, {5, 10, 1}));
}

TEST(BlasLayout, ReadsRowsOrColumnsInPlace) {
  EXPECT_THAT(blas_layout({3, 5, 8, 1}), Optional(FieldsAre(false, 8)));
  EXPECT_THAT(blas_layout({3, 5, 1, 4}), Optional(FieldsAre(true, 4)));
}

TEST(BlasLayout, IgnoresTheStrideOfASizeOneDimension) {
  EXPECT_THAT(blas_layout({1, 5, 0, 1}), Optional(FieldsAre(false, 5)));
  EXPECT_THAT(blas_layout({1, 5, -9, 2}), Optional(FieldsAre(true, 2)));
  EXPECT_THAT(blas_layout({5, 1, 1, int64_t{1} << 40}), Optional(FieldsAre(false, 1)));
}

TEST(BlasLayout, RefusesGapsOverlapsAndNegativeStrides) {
  EXPECT_FALSE(blas_layout({3, 5, 10, 2}));
  EXPECT_FALSE(blas_layout({3, 5, 4, 1}));
  EXPECT_FALSE(blas_layout({3, 5, 0, 1}));
  EXPECT_FALSE(blas_layout({3, 5, -5, 1}));
}

TEST(BlasLayout, RefusesWhatNeedsOverThirtyTwoBits) {
  constexpr int64_t kTooLarge = int64_t{1} << 31;
  EXPECT_TRUE(blas_layout({kTooLarge - 1, 5, kTooLarge - 1, 1}));
  EXPECT_FALSE(blas_layout({3, 5, kTooLarge, 1}));
  EXPECT_FALSE(blas_layout({kTooLarge, 5, 5, 1}));
  EXPECT_FALSE(blas_layout({1, kTooLarge, 0, 1}));
}

TEST(GemmGeometry, BroadcastsTheAddendAndTransposes) {
  const GemmGeometry geometry({2, 5, 5, 1}, {2, 3, 4, 1}, {3, 5, 1, 7}, {1, 5, 9, 2});
  EXPECT_THAT(geometry.addend(), FieldsAre(2, 5, 0, 2));
  EXPECT_THAT(geometry.transposed().left(), FieldsAre(5, 3, 7, 1));
  EXPECT_THAT(geometry.transposed().right(), FieldsAre(3, 2, 1, 4));
  EXPECT_THAT(geometry.transposed().addend(), FieldsAre(5, 2, 2, 0));
}

TEST(GemmGeometry, RefusesLayoutsThatDoNotFit) {
  const MatrixLayout square{2, 2, 2, 1};
  const MatrixLayout tall{3, 2, 2, 1};
  const MatrixLayout stepped{2, 2, 4, 2};
  EXPECT_THAT([&] { return GemmGeometry(square, square, tall); },
              ThrowsMessage<ValueError>(HasSubstr("the factors do not give the result's sizes")));
  EXPECT_THAT([&] { return GemmGeometry(square, square, square, tall); },
              ThrowsMessage<ValueError>(HasSubstr("the addend does not broadcast")));
  EXPECT_THAT([&] { return GemmGeometry(stepped, square, square); },
              ThrowsMessage<ValueError>(HasSubstr("neither dense rows nor dense columns")));
}

}  // namespace
}  // namespace opsmith
