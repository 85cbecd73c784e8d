#include "support.h"

namespace opsmith::test {
namespace {

Tensor channels_last(IntList sizes) {
  return contiguous(counting(sizes), MemoryFormat::ChannelsLast);
}

TEST(Cat, JoinsAnyLayoutAlongAnyDimension) {
  const Tensor x = counting({2, 2});
  for (const Tensor& layout : other_layouts(x)) {
    EXPECT_EQ(values_of(cat({x, layout})), (Values{0, 1, 2, 3, 0, 1, 2, 3}));
    const Tensor wide = cat({layout, empty({2, 0}), counting({2, 1})}, -1);
    EXPECT_EQ(wide.sizes(), IntList({2, 3}));
    EXPECT_EQ(values_of(wide), (Values{0, 1, 0, 2, 3, 1}));
  }
}

TEST(Cat, PromotesItsInputs) {
  const Tensor fine = full({1}, 1 + 0x1p-10, DType::Float16);
  const Tensor joined = cat({fine, full({1}, 0x1p20, DType::BFloat16)});
  EXPECT_EQ(joined.dtype(), DType::Float32);
  EXPECT_EQ(values_of(joined), (Values{1 + 0x1p-10, 0x1p20}));
  EXPECT_EQ(cat({full({1}, true), full({1}, 3)}).dtype(), DType::Int64);
}

TEST(Cat, CountsOnlyTheDtypeOfOneDimensionalEmptyTensors) {
  const Tensor nothing = empty({0}, DType::Float64);
  const Tensor joined = cat({nothing, counting({2, 2}), nothing}, -1);
  EXPECT_EQ(describe(joined), "float64[2, 2]");
  EXPECT_EQ(values_of(joined), (Values{0, 1, 2, 3}));
  EXPECT_EQ(describe(cat({nothing, nothing}, 5)), "float64[0]");
  EXPECT_THROW(cat({empty({0, 3}), counting({2, 2})}), ValueError);
}

TEST(Cat, IsChannelsLastOnlyIfEveryInputIs) {
  const Tensor image = channels_last({2, 3, 4, 5});
  const Tensor joined = cat({image, slice(image, 1, 0, 1)}, 1);
  EXPECT_EQ(joined.strides(), IntList({80, 1, 20, 4}));
  EXPECT_EQ(values_of(slice(joined, 1, 0, 3)), values_of(image));
  EXPECT_TRUE(cat({image, counting({2, 3, 4, 5})}).is_contiguous());
  EXPECT_EQ(cat({counting({2, 1, 1, 1}), counting({2, 1, 1, 1})}, 1).strides(),
            IntList({2, 1, 1, 1}));
  const Tensor volume = channels_last({2, 3, 2, 2, 2});
  EXPECT_EQ(cat({volume, volume}).strides(), volume.strides());
  expect_meta_agrees(image, [](const Tensor& x) { return cat({x, x}, 2); });
}

TEST(Cat, RefusesTensorsThatDoNotFit) {
  const Tensor x = zeros({2, 3});
  EXPECT_EQ(error_of<ValueError>([] { cat({}); }),
            "cat: tensors must hold at least one tensor, but is empty");
  EXPECT_EQ(error_of<ValueError>([&] { cat({x, zeros({})}); }),
            "cat: tensors[1] must be at least 1-d, but is 0-d");
  EXPECT_EQ(
      error_of<ValueError>([&] { cat({empty({0}), x, zeros({2, 4})}); }),
      "cat: tensors[2] must match the sizes [2, 3] of tensors[1] outside dim 0, but has [2, 4]");
  EXPECT_THROW(cat({x, zeros({2})}, 1), ValueError);
  EXPECT_THROW(cat({x, x}, 2), IndexError);

  const Tensor huge = empty({int64_t{1} << 62}, DType::Bool, kMeta);
  EXPECT_EQ(error_of<ValueError>([&] { cat({huge, huge}); }),
            "cat: the sizes of tensors along dim 0 overflow a 64-bit count");
}

}  // namespace
}  // namespace opsmith::test
