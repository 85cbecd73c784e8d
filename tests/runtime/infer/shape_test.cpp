#include <cmath>
#include <functional>

#include "checks.h"

namespace opsmith {
namespace {

Tensor channels_last(IntList sizes) {
  return contiguous(counting(sizes), MemoryFormat::ChannelsLast);
}

std::string layout_of(const Tensor& tensor) {
  return detail::concat(tensor.dtype(), tensor.sizes(), tensor.strides(), tensor.names());
}

TEST(Broadcasting, AlignsSizesFromTheRight) {
  const Tensor sums = add(counting({2, 1}), counting({3}));
  EXPECT_EQ(describe(sums), "float32[2, 3]");
  EXPECT_EQ(values(sums), (Numbers{2, 3, 4, 3, 4, 5}));
  EXPECT_EQ(describe(add(counting({0, 1}), counting({1, 3}))), "float32[0, 3]");
  EXPECT_EQ(describe(add(counting({1}), counting({}))), "float32[1]");
}

TEST(Broadcasting, NamesTheTwoTensorsThatDoNotFit) {
  EXPECT_ERROR(ValueError, addcmul(counting({1}), counting({2, 3}), counting({3, 2})),
               "addcmul: cannot broadcast tensor1 [2, 3] with tensor2 [3, 2]: the sizes 2 and 3 of "
               "dimension -2 differ, and neither is 1");
}

TEST(Broadcasting, RefusesSizesThatOverflow) {
  const Tensor column = make_view(counting({1}), {int64_t{1} << 32, 1}, {0, 0});
  EXPECT_ERROR(ValueError, mse_loss(column, transpose(column, 0, 1)),
               "mse_loss: the sizes [4294967296, 4294967296] overflow a 64-bit count of elements");
}

TEST(Devices, MixOnlyWithANumberOnTheCpu) {
  const Tensor meta = counting({2}).to(kMeta);
  EXPECT_EQ(describe(add(counting({}), meta)), "float32[2] on meta");
  EXPECT_ERROR(ValueError, add(meta, counting({1})),
               "add: other must be on meta like self, but is on cpu");
}

TEST(PointwiseNames, AreUnifiedFromTheRight) {
  const Tensor x = counting({2, 3}).rename({"N", Dimname()});
  EXPECT_EQ(to_string(add(x, counting({3}).rename({"C"})).names()), "[N, C]");
  EXPECT_EQ(to_string(add(counting({4, 2, 3}), x).names()), "[None, N, None]");
}

TEST(PointwiseNames, MustNotClash) {
  const Tensor x = counting({3, 3}).rename({"N", "C"});
  EXPECT_ERROR(
      ValueError, add(x, counting({3}).rename({"W"})),
      "add: the names of self [N, C] and other [W] clash: C and W name the same dimension");
  EXPECT_ERROR(ValueError, add(x.rename({"N", Dimname()}), counting({3}).rename({"N"})),
               "add: the names of self [N, None] and other [N] clash: N is at different places, "
               "counting from the right");
}

TEST(Strides, KeepChannelsLast) {
  const Tensor image = channels_last({2, 3, 4, 5});
  EXPECT_EQ(to_string(exp(image).strides()), "[60, 1, 15, 3]");
  EXPECT_EQ(to_string(add(counting({3, 1, 1}), image).strides()), "[60, 1, 15, 3]");
}

TEST(Strides, FollowTheFirstInputAndLeaveNoGaps) {
  const Tensor columns = transpose(counting({3, 2}), 0, 1);
  EXPECT_EQ(to_string(add(columns, counting({2, 3})).strides()), "[1, 2]");
  EXPECT_EQ(to_string(add(counting({2, 3}), columns).strides()), "[3, 1]");
  EXPECT_EQ(to_string(neg(slice(counting({2, 6}), 1, 0, 6, 2)).strides()), "[3, 1]");
}

TEST(ReducedDims, CountFromEitherEnd) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(values(sum(x, {0})), (Numbers{5, 7, 9}));
  EXPECT_EQ(values(sum(x, {-1})), (Numbers{6, 15}));
  EXPECT_EQ(describe(sum(x, {-1}, true)), "float32[2, 1]");
  EXPECT_EQ(values(sum(counting({3}), {-1})), Numbers{6});
  EXPECT_THROW(sum(counting({3}), {1}), IndexError);
}

TEST(ReducedDims, AreAllIfNoneAreGiven) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(values(sum(x, IntList())), Numbers{21});
  EXPECT_EQ(describe(sum(x, std::nullopt, true)), "float32[1, 1]");
}

TEST(ReducedDims, OfAZeroDimensionalTensorMayBeZero) {
  EXPECT_EQ(describe(sum(counting({}), {0}, true)), "float32[]");
  EXPECT_EQ(values(sum(counting({}), {-1})), Numbers{1});
}

TEST(ReducedDims, MustBeInRangeAndDistinct) {
  const Tensor x = counting({2, 3});
  EXPECT_ERROR(IndexError, sum(x, {2}), "sum: dim must be in [-2, 1] for a 2-d tensor, but is 2");
  EXPECT_ERROR(ValueError, sum(x, {1, -1}),
               "sum: dim must not repeat a dimension, but [1, -1] has dimension 1 twice");
}

TEST(ReducedDims, TakeTheirNamesWithThem) {
  const Tensor x = counting({2, 3}).rename({"N", "C"});
  EXPECT_EQ(layout_of(sum(x, {"N"})), "float32[3][1][C]");
  EXPECT_EQ(layout_of(sum(x, {0}, true)), "float32[1, 3][3, 1][N, C]");
  EXPECT_ERROR(ValueError, sum(x, {"H"}),
               "sum: no dimension is named H; the tensor's names are [N, C]");
}

TEST(ReducedDims, MayBeEmptyUnlessTheReductionNeedsAnElement) {
  const Tensor x = counting({0, 2});
  EXPECT_EQ(values(sum(x, {0})), (Numbers{0, 0}));
  EXPECT_TRUE(std::isnan(mean(x).item<double>()));
  EXPECT_EQ(describe(norm(x, INFINITY, {1})), "float32[0]");
  EXPECT_ERROR(
      ValueError, norm(x, INFINITY, {0}),
      "norm: this reduction needs at least one element, but dimension 0 of [0, 2] is empty");
}

TEST(ReductionArgument, ChoosesNoneMeanOrSum) {
  const Tensor x = vector_of({1, 3});
  const Tensor zero = zeros({2});
  EXPECT_EQ(values(mse_loss(x, zero, 0)), (Numbers{1, 9}));
  EXPECT_EQ(values(mse_loss(x, zero, 1)), Numbers{5});
  EXPECT_EQ(values(mse_loss(x, zero, 2)), Numbers{10});
  EXPECT_ERROR(ValueError, mse_loss(x, zero, 3),
               "mse_loss: reduction must be 0 (none), 1 (mean) or 2 (sum), but is 3");
}

TEST(Faults, BecomeErrors) {
  EXPECT_ERROR(ValueError, binary_cross_entropy(vector_of({0.5}), vector_of({2})),
               "binary_cross_entropy: every element must satisfy `0 <= target <= 1`, but some do "
               "not");
  EXPECT_ERROR(ValueError, div(counting({2}, DType::Int64), 0, "floor"),
               "div: integer division by zero");
}

/// The layout of the result, or the error.
std::string outcome(const std::function<Tensor(const Tensor&)>& op, const Tensor& input) {
  try {
    return layout_of(op(input));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Meta, AgreesWithTheCpuOnLayoutsAndErrors) {
  const std::vector<std::function<Tensor(const Tensor&)>> ops = {
      [](const Tensor& x) { return exp(x); },
      [](const Tensor& x) { return add(x, x, 0.5); },
      [](const Tensor& x) { return mul(x, unsqueeze(x, 0)); },
      [](const Tensor& x) { return sum(x); },
      [](const Tensor& x) { return mean(x, {1}, true); },
      [](const Tensor& x) { return mse_loss(x, x); },
      [](const Tensor& x) { return softmax(x, -1); },
      [](const Tensor& x) { return linear(x, x); },
      [](const Tensor& x) { return cat({x, x}); },
  };
  const std::vector<Tensor> inputs = {
      counting({}),
      counting({2, 0}),
      counting({2, 1, 3}, DType::Int8),
      counting({3, 3}, DType::BFloat16).rename({"N", "C"}),
      make_view(counting({3}), {1, 3}, {7, 1}),
      transpose(counting({2, 3}), 0, 1),
      channels_last({2, 3, 4, 5}),
  };
  for (const Tensor& input : inputs) {
    const Tensor twin =
        allocate(input.sizes(), input.dtype(), kMeta, input.strides(), input.names());
    for (size_t i = 0; i < ops.size(); ++i) {
      EXPECT_EQ(outcome(ops[i], twin), outcome(ops[i], input)) << i << " of " << describe(input);
    }
  }
}

}  // namespace
}  // namespace opsmith
