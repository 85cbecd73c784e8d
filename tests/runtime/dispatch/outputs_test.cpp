#include "checks.h"

namespace opsmith {
namespace {

TEST(Out, IsFilledAndReturned) {
  const Tensor out = zeros({2});
  const uint64_t before = out.version();
  EXPECT_TRUE(add_out(out, counting({2}), counting({2})).is_same(out));
  EXPECT_EQ(values(out), (Numbers{2, 4}));
  EXPECT_GT(out.version(), before);
}

TEST(Out, MayHaveAnyStridesForEveryKindOfBody) {
  const Tensor x = counting({2, 2});
  const Tensor out = transpose(zeros({2, 2}), 0, 1);
  EXPECT_EQ(values(neg_out(out, x)), (Numbers{-1, -2, -3, -4}));
  EXPECT_EQ(values(sum_out(out, counting({2, 2, 2}), {2})), (Numbers{3, 7, 11, 15}));
  EXPECT_EQ(values(mm_out(out, x, x)), (Numbers{7, 10, 15, 22}));
  EXPECT_EQ(values(norm_out(out, counting({2, 2, 1}), 1, {2})), (Numbers{1, 2, 3, 4}));
}

TEST(Out, IsNeverResizedMovedOrNarrowedToAnotherCategory) {
  const Tensor x = counting({2});
  EXPECT_ERROR(ValueError, exp_out(zeros({0}), x),
               "exp: out must have the result's sizes [2], but has [0]");
  EXPECT_ERROR(ValueError, exp_out(x.to(kMeta), x),
               "exp: out must be on cpu like the result, but is on meta");
  EXPECT_ERROR(TypeError, exp_out(zeros({2}, DType::Int64), x),
               "exp: out must be able to hold a float32 result, but is int64");
}

TEST(Out, MustHaveAPlaceForEachElement) {
  EXPECT_ERROR(
      ValueError, exp_out(make_view(zeros({1}), {2}, {0}), counting({2})),
      "exp: out must have a place for each element, but its sizes [2] and strides [0] overlap");
}

TEST(Out, MustNotHaveNamesThatClash) {
  EXPECT_ERROR(ValueError, exp_out(zeros({2}).rename({"C"}), counting({2}).rename({"N"})),
               "exp: the names of the result [N] and out [C] clash: N and C name the same "
               "dimension");
}

TEST(Out, GetsTheResultAsItsOwnDTypeRoundedIt) {
  const Tensor wide = zeros({1}, DType::Float64);
  EXPECT_EQ(values(add_out(wide, vector_of({2048}, DType::Float16), 1)), Numbers{2048});
  EXPECT_EQ(values(add_out(wide, vector_of({200}, DType::UInt8), 100)), Numbers{44});
  EXPECT_EQ(values(add_out(wide, vector_of({1}, DType::Bool), true)), Numbers{1});
  EXPECT_EQ(values(add_out(wide, vector_of({0x1p24}), 1)), Numbers{0x1p24});
  EXPECT_EQ(values(sum_out(wide, vector_of({0x1p24, 1}), {0}, true)), Numbers{0x1p24});
}

TEST(Out, ThatOverlapsAnInputGetsTheRightAnswer) {
  constexpr int64_t kCount = 1000;
  for (const int64_t shift : {int64_t{1}, kCount - 1, kCount}) {
    const Tensor line = counting({kCount + shift});
    add_out(slice(line, 0, shift), slice(line, 0, 0, kCount), 0);
    EXPECT_EQ(values(slice(line, 0, shift)), values(counting({kCount}))) << shift;
  }

  const Tensor square = counting({2, 2});
  EXPECT_EQ(values(mm_out(square, square, square)), (Numbers{7, 10, 15, 22}));
  EXPECT_EQ(values(sum_out(select(square, 0, 1), square, {1})), (Numbers{17, 37}));
}

TEST(Out, IsUntouchedAfterAFault) {
  const Tensor out = full({2}, 9);
  EXPECT_THROW(div_out(out, out, vector_of({1, 0}, DType::Int64), "trunc"), ValueError);
  EXPECT_EQ(values(out), (Numbers{9, 9}));

  const Tensor losses = full({2}, 9.0);
  EXPECT_THROW(binary_cross_entropy_out(losses, vector_of({0.5, 2}), vector_of({0, 1}), {}, 0),
               ValueError);
  EXPECT_EQ(values(losses), (Numbers{9, 9}));
}

TEST(InPlace, ReadsOverlappingInputsAsTheyWere) {
  const Tensor x = counting({2, 2});
  EXPECT_EQ(values(add_(x, x)), (Numbers{2, 4, 6, 8}));
  EXPECT_EQ(values(add_(x, transpose(x, 0, 1))), (Numbers{4, 10, 10, 16}));
  EXPECT_EQ(values(sub_(x, select(x, 0, 0))), (Numbers{0, 0, 6, 6}));
  EXPECT_EQ(values(copy_(x, transpose(x, 0, 1))), (Numbers{0, 6, 0, 6}));
}

TEST(InPlace, KeepsTheDTypeAndSizesOfSelf) {
  const Tensor x = counting({2}, DType::Float16);
  EXPECT_EQ(describe(add_(x, counting({2}, DType::Float64))), "float16[2]");
  EXPECT_EQ(values(x), (Numbers{2, 4}));
  EXPECT_ERROR(ValueError, add_(x, counting({2, 2})),
               "add_: self must have the result's sizes [2, 2], but has [2]");
  EXPECT_ERROR(TypeError, mul_(counting({2}, DType::Int32), 0.5),
               "mul_: self must be able to hold a float32 result, but is int32");
}

TEST(ReadOnly, TensorsAndTheirViewsAreReadButNotWritten) {
  float memory[] = {1, 2};
  const Tensor x = from_blob(memory, {2}, DType::Float32, {.read_only = true});
  EXPECT_EQ(values(add_(neg(x), 1)), (Numbers{0, -1}));
  EXPECT_ERROR(ValueError, neg_(slice(x, 0, 1)), "neg_: self must be writable, but is read-only");
  EXPECT_ERROR(ValueError, neg_out(x, zeros({2})), "neg: out must be writable, but is read-only");
  EXPECT_ERROR(ValueError, copy_(x, zeros({2})), "copy_: self must be writable, but is read-only");
  EXPECT_ERROR(ValueError, x.mutable_data(), "cannot write to a read-only tensor");
  EXPECT_EQ(values(x), (Numbers{1, 2}));
}

TEST(Misaligned, TensorsAreReadViewedAndWritten) {
  alignas(8) char memory[1 + 4 * sizeof(double)] = {};
  const Tensor x = from_blob(memory + 1, {2, 2}, DType::Float64);
  copy_(x, counting({2, 2}));
  EXPECT_EQ(values(mm(x, x)), (Numbers{7, 10, 15, 22}));
  EXPECT_EQ(values(x.to(DType::Int8)), (Numbers{1, 2, 3, 4}));
  EXPECT_EQ(values(reshape(transpose(x, 0, 1), {4})), (Numbers{1, 3, 2, 4}));
  EXPECT_TRUE(add_(x, x).is_same(x));
  neg_(select(x, 1, 0));
  EXPECT_EQ(values(x), (Numbers{-2, 4, -6, 8}));
}

}  // namespace
}  // namespace opsmith
