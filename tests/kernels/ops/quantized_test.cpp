// The 8-bit loops on each SIMD target. tests/ops compares the best target with ONNX.
#include "support.h"

namespace opsmith::test {
namespace {

class Quantized : public SimdTest {};
INSTANTIATE_TEST_SUITE_P(EachTarget, Quantized, testing::ValuesIn(simd_targets()),
                         simd_target_name);

Tensor bytes(IntList sizes, DType dtype) { return randint(0, 256, sizes).to(dtype); }
Tensor scale_of(double value) { return full({}, value, DType::Float32); }

/// Scales of a power of two make ties, and keep the definition exact in float64.
constexpr double kOutputScale = 2048;
constexpr int64_t kOutputZeroPoint = 126;

struct Product {
  Product(IntList input_sizes, IntList weight_sizes)
      : input(bytes(input_sizes, DType::UInt8)),
        weight(bytes(weight_sizes, DType::Int8)),
        weight_zero_points(bytes({weight_sizes[0]}, DType::Int8)),
        bias(randint(-9999, 9999, {weight_sizes[0]}, DType::Int32)) {}

  /// `op` takes the operands of an 8-bit product, and `in_floats` those of a plain one.
  void check(const auto& op, const auto& in_floats) const {
    Dims column = Dims::filled(weight.dim(), 1);
    column[0] = -1;
    const Tensor sums = in_floats(input.to(DType::Float64) - 100,
                                  weight.to(DType::Float64) - view(weight_zero_points, column),
                                  bias.to(DType::Float64));
    const Tensor result =
        op(input, scale_of(1), full({}, 100, DType::UInt8), weight, scale_of(1), weight_zero_points,
           scale_of(kOutputScale), full({}, kOutputZeroPoint, DType::UInt8), bias);
    EXPECT_EQ(values_of(result),
              values_of(clamp(round(sums / kOutputScale) + kOutputZeroPoint, 0, 255)));
  }

  Tensor input;
  Tensor weight;
  Tensor weight_zero_points;
  Tensor bias;
};

TEST_P(Quantized, ConvolutionsAreExact) {
  for (const int64_t groups : {1, 5, 75}) {
    Product({2, 75, 7, 8}, {75, 75 / groups, 3, 3})
        .check([&](const auto&... all) { return quantized_conv2d(all..., 1, 1, 1, groups); },
               [&](const auto&... all) { return conv2d(all..., 1, 1, 1, groups); });
  }
}

TEST_P(Quantized, LinearLayersAreExact) {
  for (const int64_t rows : {5, 50}) {
    Product({rows, 203}, {90, 203})
        .check([](const auto&... all) { return quantized_linear(all...); },
               [](const auto&... all) { return linear(all...); });
  }
}

TEST_P(Quantized, ConversionsRoundTiesToEvenAndSaturate) {
  const Tensor steps = counting({1203}) / 4 - 150;
  const Tensor zero_point = full({}, -3, DType::Int8);
  const Tensor expected = clamp(round(steps) - 3, -128, 127);
  const Tensor result = quantize(steps * 3, scale_of(3), zero_point);
  EXPECT_EQ(values_of(result), values_of(expected));
  EXPECT_EQ(values_of(dequantize(result, scale_of(3), zero_point)), values_of((expected + 3) * 3));
  EXPECT_EQ(values_of(quantize(full({70}, kNan), scale_of(3), zero_point)), Values(70, -128));
}

}  // namespace
}  // namespace opsmith::test
