#include <cmath>

#include "support.h"

namespace opsmith::test {
namespace {

Values reference_softmax(const Tensor& input, int64_t dim) {
  Values values = values_of(input);
  const int64_t length = input.size(dim);
  const int64_t step = dense_strides(input.sizes())[wrap_dim(dim, input.dim())];
  for (int64_t line = 0; line < input.numel() / length; ++line) {
    double* first = &values[line / step * length * step + line % step];
    double maximum = -kInf;
    for (int64_t i = 0; i < length; ++i) {
      maximum = std::fmax(maximum, first[i * step]);
    }
    long double sum = 0;
    for (int64_t i = 0; i < length; ++i) {
      first[i * step] = std::exp(first[i * step] - maximum);
      sum += first[i * step];
    }
    for (int64_t i = 0; i < length; ++i) {
      first[i * step] = static_cast<double>(first[i * step] / sum);
    }
  }
  return values;
}

/// For inputs within 8 of their maximum, whose difference from it is rounded by up to 2 epsilon.
testing::AssertionResult matches(const Tensor& result, const Values& expected) {
  const DType dtype = result.dtype();
  if (!is_reduced_float(dtype)) return is_close(result, expected, 8 * epsilon(dtype));
  const double subnormal_rounding = dtype == DType::Float16 ? 0x1p-25 : 0;
  return is_close(result, expected, 0.501 * epsilon(dtype), subnormal_rounding);
}

class Softmax : public SimdTest {};
INSTANTIATE_TEST_SUITE_P(, Softmax, testing::ValuesIn(simd_targets()), simd_target_name);

TEST_P(Softmax, NormalisesRowsOfAnyLength) {
  for (const DType dtype : kFloats) {
    for (const int64_t length : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 100, 513, 4100}) {
      const Tensor x = noise({length < 500 ? 19 : 3, length}, dtype);
      const Tensor y = softmax(x, -1);
      EXPECT_EQ(y.dtype(), dtype);
      EXPECT_TRUE(matches(y, reference_softmax(x, -1)));
    }
  }
}

TEST_P(Softmax, NormalisesAlongEveryDimension) {
  for (const DType dtype : kFloats) {
    for (const Dims& sizes : {Dims{3, 5, 7}, Dims{2, 70, 3}, Dims{2, 37, 131}, Dims{4, 1, 16}}) {
      const Tensor x = noise(sizes, dtype);
      for (const int64_t dim : {0, 1, -1}) {
        EXPECT_TRUE(matches(softmax(x, dim), reference_softmax(x, dim))) << "dim " << dim;
      }
    }
  }
}

TEST_P(Softmax, NormalisesColumnsAcrossBandsStripsAndFolds) {
  for (const Dims& sizes : {Dims{300, 70}, Dims{3, 4200}, Dims{2100, 39}, Dims{256, 2}}) {
    // Far below zero, where the padding of a vector would be the maximum.
    const Tensor x = noise(sizes, DType::Float32, 4, -200);
    EXPECT_TRUE(matches(softmax(x, 0), reference_softmax(x, 0)));
  }
}

TEST_P(Softmax, NormalisesFewerRowsThanItReadsAhead) {
  for (const int64_t rows : {1, 2, 3, 4, 5}) {
    const Tensor x = noise({rows, 50});
    EXPECT_TRUE(matches(softmax(x, 1), reference_softmax(x, 1)));
  }
}

TEST_P(Softmax, GivesTheSameContiguousResultForAnyLayout) {
  const Tensor x = noise({3, 66, 5});
  for (const int64_t dim : {0, 1, 2}) {
    const Values expected = values_of(softmax(x, dim));
    for (const Tensor& layout : other_layouts(x)) {
      const Tensor y = softmax(layout, dim);
      EXPECT_TRUE(y.is_contiguous());
      EXPECT_TRUE(is_close(y, expected, 0));
    }
  }
  const Tensor broadcast = make_view(x, {4, 20}, {1, 0});
  EXPECT_TRUE(matches(softmax(broadcast, 1), Values(80, 1.0 / 20)));
}

TEST_P(Softmax, MakesMaskedRowsNanAndSingleSurvivorsOne) {
  for (const int64_t length : {2, 15, 16, 17, 255, 256, 5000}) {
    Values values(2 * length, -kInf);
    values.back() = -30000;
    Values expected(length, kNan);
    expected.resize(2 * length, 0);
    expected.back() = 1;
    for (const DType dtype : kFloats) {
      const Tensor x = tensor<double>(values, {2, length}).to(dtype);
      EXPECT_TRUE(is_close(softmax(x, 1), expected, 0x1p-23));
      const Tensor columns = softmax(contiguous(transpose(x, 0, 1)), 0);
      EXPECT_TRUE(is_close(transpose(columns, 0, 1), expected, 0x1p-23));
    }
  }
}

TEST_P(Softmax, LetsNanOrInfinitySpoilOnlyItsOwnLine) {
  for (const double poison : {kNan, kInf}) {
    for (const int64_t length : {3, 40}) {
      for (const int64_t place : {int64_t{0}, length + 1, length * length - 1}) {
        Values values = values_of(noise({length, length}));
        values[place] = poison;
        const Tensor x = tensor<double>(values, {length, length}).to(DType::Float32);
        EXPECT_TRUE(matches(softmax(x, 0), reference_softmax(x, 0)));
        EXPECT_TRUE(matches(softmax(x, 1), reference_softmax(x, 1)));
      }
    }
  }
}

TEST_P(Softmax, UnderflowsGradually) {
  const Tensor x = tensor<float>({0, -80, -88, -95, -103, -110, -132, -133, -3e38F});
  EXPECT_TRUE(is_close(softmax(x, 0), reference_softmax(x, 0), 0x1p-21, 0x1p-150));
  const Tensor wide = tensor<double>({0, -700, -710, -744, -753, -754, -1e308});
  EXPECT_TRUE(is_close(softmax(wide, 0), reference_softmax(wide, 0), 0x1p-50, 0x1p-1074));
}

TEST_P(Softmax, DoesNotOverflowFarFromZero) {
  const Tensor x = noise({3, 50}, DType::Float32, 4, 1e6);
  EXPECT_TRUE(matches(softmax(x, 1), reference_softmax(x, 1)));
  EXPECT_TRUE(matches(softmax(tensor<float>({3e38F, -3e38F, 3e38F}), 0), {0.5, 0, 0.5}));
}

TEST_P(Softmax, KeepsLongSumsAccurate) {
  // Equal terms round the same way each time, which is the worst case for a plain sum.
  for (const Dims& sizes : {Dims{400'000, 1}, Dims{20'000, 9}}) {
    const Tensor x = full(sizes, -0.375);
    select(x, 0, 0).copy_(zeros({}));
    const double first = 1 / (1 + static_cast<double>(sizes[0] - 1) * std::exp(-0.375));
    EXPECT_TRUE(matches(select(softmax(x, 0), 0, 0), Values(sizes[1], first)));
  }
}

TEST_P(Softmax, CastsToTheGivenDtypeFirst) {
  for (const DType from : {DType::Bool, DType::Int32, DType::Float16, DType::BFloat16,
                           DType::Float32, DType::Float64}) {
    for (const DType dtype : kFloats) {
      const Tensor x = noise({9, 21}, from);
      for (const int64_t dim : {0, 1}) {
        const Tensor y = softmax(x, dim, dtype);
        EXPECT_EQ(y.dtype(), dtype);
        EXPECT_TRUE(matches(y, reference_softmax(x.to(dtype), dim))) << dtype_name(from);
      }
    }
  }
}

TEST_P(Softmax, WritesNothingBeyondItsOutput) {
  for (const DType dtype : kFloats) {
    for (const int64_t length : {3, 11, 37}) {
      for (const int64_t dim : {0, 1}) {
        const Tensor memory = full({20, length}, 7, dtype);
        softmax_out(slice(memory, 0, 0, 3), noise({3, length}, dtype), dim);
        EXPECT_EQ(values_of(slice(memory, 0, 3)), Values(17 * length, 7));
      }
    }
  }
}

TEST_P(Softmax, DoesNotDependOnTheThreadCount) {
  const Tensor x = noise({601, 200});
  expect_same_on_any_thread_count([&] { return softmax(x, 0); });
  expect_same_on_any_thread_count([&] { return softmax(x, 1); });
  const Tensor row = noise({140'001});
  expect_same_on_any_thread_count([&] { return softmax(row, 0); });
}

TEST(SoftmaxRule, TakesEmptyAndZeroDimensionalInputs) {
  EXPECT_EQ(softmax(empty({0, 3}), 0).sizes(), IntList({0, 3}));
  EXPECT_EQ(softmax(empty({0, 3}), 1).sizes(), IntList({0, 3}));
  const Tensor one = softmax(full({}, -7.0), -1);
  EXPECT_EQ(one.dim(), 0);
  EXPECT_EQ(one.item<float>(), 1);
}

TEST(SoftmaxRule, AgreesOnMeta) {
  expect_meta_agrees(transpose(noise({3, 4}), 0, 1),
                     [](const Tensor& x) { return softmax(x, 0, DType::Float64); });
}

TEST(SoftmaxRule, RefusesABadDimOrDtype) {
  EXPECT_EQ(error_of<IndexError>([] { softmax(empty({2, 0}), 2); }),
            "softmax: dim must be in [-2, 1] for a 2-d tensor, but is 2");
  EXPECT_THROW(softmax(full({2}, 1), 0), TypeError);
  EXPECT_THROW(softmax(zeros({2}), 0, DType::Int32), TypeError);
}

}  // namespace
}  // namespace opsmith::test
