#include "support.h"

namespace opsmith::test {
namespace {

/// Every way to write `count` as a product of `rank` sizes.
std::vector<Dims> factorisations(int64_t count, int rank) {
  if (rank == 1) return {Dims{count}};
  std::vector<Dims> all;
  for (int64_t size = 1; size <= count; ++size) {
    if (count % size != 0) continue;
    for (Dims sizes : factorisations(count / size, rank - 1)) {
      sizes.push_back(size);
      all.push_back(sizes);
    }
  }
  return all;
}

/// Whether any strides reach these offsets, which are in row-major order.
bool has_strides(const Values& offsets, const Dims& sizes) {
  const Dims steps = dense_strides(sizes);
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    double offset = offsets[0];
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      const int64_t index = i / steps[dim] % sizes[dim];
      if (index != 0) offset += static_cast<double>(index) * (offsets[steps[dim]] - offsets[0]);
    }
    if (offset != offsets[i]) return false;
  }
  return true;
}

TEST(Reshape, SharesMemoryExactlyWhenAViewExists) {
  const Tensor memory = counting({300});  // each element is its own offset
  for (const Dims& sizes : {Dims{2, 3, 2}, Dims{4, 1, 3}, Dims{2, 6, 1}}) {
    for (const Dims& strides : {Dims{6, 2, 1}, Dims{6, 1, 3}, Dims{12, 4, 2}, Dims{3, 50, 1},
                                Dims{-6, -2, -1}, Dims{6, -2, -1}, Dims{0, 0, 1}, Dims{0, 0, 0}}) {
      const Tensor x = make_view(memory, sizes, strides, 30);
      const Values offsets = values_of(x);
      for (const Dims& shape : factorisations(12, 3)) {
        SCOPED_TRACE(detail::concat(x.sizes(), x.strides(), " to ", IntList(shape)));
        const Tensor y = reshape(x, shape);
        EXPECT_EQ(y.sizes(), IntList(shape));
        EXPECT_EQ(values_of(y), offsets);
        EXPECT_EQ(y.data() == x.data(), has_strides(offsets, shape));
      }
    }
  }
}

TEST(View, InfersOneSize) {
  const Tensor y = view(counting({4, 6}), {2, 1, -1});
  EXPECT_EQ(y.sizes(), IntList({2, 1, 12}));
  EXPECT_EQ(y.strides(), IntList({12, 12, 1}));
  EXPECT_EQ(view(empty({0, 3}), {-1, 2}).sizes(), IntList({0, 2}));
  EXPECT_EQ(view(zeros({}), {-1, 1}).strides(), IntList({1, 1}));
  EXPECT_EQ(view(zeros({1, 1}), {}).dim(), 0);
}

TEST(View, RefusesSizesThatDoNotFit) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(error_of<ValueError>([&] { view(x, {4, -1}); }),
            "view: size must hold the 6 elements of self [2, 3], but is [4, -1]");
  EXPECT_EQ(error_of<ValueError>([&] { reshape(x, {-1, -1}); }),
            "reshape: shape may hold one -1 and no other negative size, but is [-1, -1]");
  EXPECT_EQ(error_of<ValueError>([] { view(empty({0}), {0, -1}); }),
            "view: the -1 in size [0, -1] could be any size, since another is 0");
  EXPECT_EQ(error_of<ValueError>([&] { view(transpose(x, 0, 1), {6}); }),
            "view: self, with sizes [3, 2] and strides [1, 3], has no view of size [6]; "
            "use reshape, which copies");
  EXPECT_THROW(view(x, {-2, -3}), ValueError);
  EXPECT_THROW(view(x, {0, -1}), ValueError);
  EXPECT_THROW(view(empty({0}), {int64_t{1} << 32, int64_t{1} << 32}), ValueError);
}

TEST(Transpose, SwapsSizesStridesAndNames) {
  const Tensor y = transpose(counting({2, 3, 4}).rename({"N", "C", "L"}), -1, 0);
  EXPECT_EQ(y.sizes(), IntList({4, 3, 2}));
  EXPECT_EQ(y.strides(), IntList({1, 4, 12}));
  EXPECT_EQ(y.position("N"), 2);
  EXPECT_EQ(y.position("L"), 0);
  EXPECT_EQ(transpose(zeros({}), 0, -1).dim(), 0);
  EXPECT_EQ(error_of<IndexError>([&] { transpose(y, 0, 3); }),
            "transpose: dim1 must be in [-3, 2] for a 3-d tensor, but is 3");
}

TEST(Slice, ClampsItsBoundsAsPythonDoes) {
  const Tensor x = counting({7});
  EXPECT_EQ(values_of(slice(x, 0, 1, std::nullopt, 3)), (Values{1, 4}));
  EXPECT_EQ(values_of(slice(x, 0, -3, -1)), (Values{4, 5}));
  EXPECT_EQ(values_of(slice(x, -1, INT64_MIN, INT64_MAX, 6)), (Values{0, 6}));
  EXPECT_EQ(slice(x, 0, 5, 2).numel(), 0);
  EXPECT_EQ(slice(x, 0, 9).numel(), 0);
  EXPECT_EQ(values_of(slice(flipped(x), 0, 1, 6, 2)), (Values{5, 3, 1}));
}

TEST(Slice, TakesAStepWhoseStrideWouldOverflow) {
  EXPECT_EQ(values_of(slice(counting({3, 2}), 0, 1, 3, INT64_MAX)), (Values{2, 3}));
}

TEST(Slice, RefusesABadStepOrNoDimensions) {
  EXPECT_EQ(error_of<ValueError>([] { slice(zeros({3}), 0, 0, 3, 0); }),
            "slice: step must be positive, but is 0");
  EXPECT_EQ(error_of<IndexError>([] { slice(zeros({})); }),
            "slice: self must be at least 1-d, but is 0-d");
}

TEST(Select, DropsADimension) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(values_of(select(x, 1, -1)), (Values{2, 5}));
  EXPECT_EQ(values_of(select(flipped(x), 0, 1)), (Values{2, 1, 0}));
  EXPECT_EQ(error_of<IndexError>([&] { select(x, -1, 3); }),
            "select: index 3 is out of range for dim 1 of self [2, 3]");
  EXPECT_THROW(select(x, 0, INT64_MIN), IndexError);
  EXPECT_THROW(select(empty({0}), 0, 0), IndexError);
  EXPECT_THROW(select(zeros({}), 0, 0), IndexError);
}

TEST(Unsqueeze, AddsADimensionWithPyTorchsStride) {
  const Tensor x = transpose(counting({2, 3}), 0, 1);
  EXPECT_EQ(unsqueeze(x, 0).strides(), IntList({3, 1, 3}));
  EXPECT_EQ(unsqueeze(x, -2).strides(), IntList({1, 6, 3}));
  EXPECT_EQ(unsqueeze(x, 2).sizes(), IntList({3, 2, 1}));
  EXPECT_EQ(unsqueeze(zeros({}), -1).sizes(), IntList({1}));
  EXPECT_EQ(error_of<IndexError>([&] { unsqueeze(x, 3); }),
            "unsqueeze: dim must be in [-3, 2] for a 2-d tensor, but is 3");
  EXPECT_THROW(unsqueeze(zeros(Dims::filled(kMaxRank, 1)), 0), ValueError);
}

TEST(Views, WriteThroughToTheirBase) {
  const Tensor x = zeros({2, 3});
  const Tensor y = unsqueeze(select(slice(transpose(view(x, {3, 2}), 0, 1), 1, 1), 0, 1), 0);
  y.copy_(tensor<float>({7, 8}));
  EXPECT_TRUE(y.base().is_same(x));
  EXPECT_EQ(values_of(x), (Values{0, 0, 0, 7, 0, 8}));
}

TEST(Views, AgreeOnMeta) {
  const Tensor x = transpose(counting({2, 3, 4}), 0, 1);
  expect_meta_agrees(x, [](const Tensor& t) { return view(t, {3, 2, 2, 2}); });
  expect_meta_agrees(x, [](const Tensor& t) { return reshape(t, {-1}); });
  expect_meta_agrees(x, [](const Tensor& t) { return select(slice(t, 2, 1, 4, 2), 0, 1); });
}

}  // namespace
}  // namespace opsmith::test
