// The values of products, for each dtype, layout and method, on each SIMD target.
#include <gmock/gmock.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/cpu/gemm/gemm.h>
#include <opsmith/ops.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>

#include "reference.h"
#include "targets.h"

namespace opsmith::gemm_test {
namespace {

using testing::Each;

struct Shape {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// Small with whole and with partial vectors, wide and tall dot products, streamed, and blocked.
constexpr Shape kOneOfEachClass[] = {{8, 16, 8},   {7, 11, 5},   {5, 70, 171},
                                     {70, 3, 171}, {2, 267, 37}, {35, 83, 41}};

std::string label(Shape shape, DType dtype) {
  return detail::concat(dtype, " ", shape.rows, "x", shape.columns, "x", shape.depth);
}

MatrixLayout layout_of(const Tensor& matrix) {
  return *fold_to_matrix(matrix.sizes(), matrix.strides());
}

void expect_mm(Shape shape, DType dtype, Layout left_layout, Layout right_layout) {
  const Tensor left = random_matrix(shape.rows, shape.depth, dtype, left_layout);
  const Tensor right = random_matrix(shape.depth, shape.columns, dtype, right_layout);
  EXPECT_TRUE(is_product(mm(left, right), left, right))
      << label(shape, dtype) << " with strides " << to_string(left.strides()) << " and "
      << to_string(right.strides());
}

class Product : public OnEachTarget {};
INSTANTIATE_TEST_SUITE_P(Targets, Product, testing::ValuesIn(product_targets()), target_name);

TEST_P(Product, TakesEveryPairOfLayouts) {
  constexpr Layout kLayouts[] = {Layout::Rows,          Layout::Columns, Layout::PaddedRows,
                                 Layout::PaddedColumns, Layout::Stepped, Layout::Reversed,
                                 Layout::RepeatedRow};
  for (const DType dtype : kNumbers) {
    for (const Shape shape : kOneOfEachClass) {
      for (const Layout left : kLayouts) {
        for (const Layout right : kLayouts) {
          expect_mm(shape, dtype, left, right);
        }
      }
    }
  }
}

TEST_P(Product, CoversEveryEdgeOfATile) {
  for (const DType dtype : {DType::BFloat16, DType::Float32, DType::Float64, DType::Int8}) {
    for (int64_t rows = 1; rows <= 17; ++rows) {
      for (const int64_t columns :
           {1, 2, 3, 4, 7, 8, 9, 16, 23, 24, 31, 32, 33, 63, 64, 65, 72, 89}) {
        expect_mm({rows, columns, 1 + (rows + columns) % 19}, dtype, Layout::Rows, Layout::Rows);
        expect_mm({rows, columns, 9}, dtype, Layout::Columns, Layout::Columns);
      }
    }
    expect_mm({32, 32, 32}, dtype, Layout::Stepped, Layout::Stepped);
  }
}

TEST_P(Product, CrossesEveryEdgeOfABlock) {
  constexpr Shape kShapes[] = {{97, 19, 257},    {577, 18, 258}, {580, 18, 20},  {18, 515, 256},
                               {98, 514, 19},    {3, 130, 8200}, {131, 2, 4099}, {1, 1, 10007},
                               {17, 1100, 1027}, {3, 4109, 35}};
  for (const DType dtype : kNumbers) {
    for (const Shape shape : kShapes) {
      const Tensor addend = random_matrix(shape.rows, shape.columns, dtype);
      const Tensor left = random_matrix(shape.rows, shape.depth, dtype);
      for (const Layout layout : {Layout::Rows, Layout::Columns, Layout::Reversed}) {
        const Tensor right = random_matrix(shape.depth, shape.columns, dtype, layout);
        EXPECT_TRUE(is_product(addmm(addend, left, right, 3, -2), left, right, addend, 3, -2))
            << label(shape, dtype);
      }
    }
  }
}

TEST_P(Product, BroadcastsAndScalesTheAddend) {
  for (const DType dtype : kNumbers) {
    const Scalar beta = is_floating(dtype) ? Scalar(-0.75) : Scalar(-5);
    const Scalar alpha = is_floating(dtype) ? Scalar(1.5) : Scalar(7);
    for (const Shape shape : kOneOfEachClass) {
      const auto [rows, columns, depth] = shape;
      const Tensor left = random_matrix(rows, depth, dtype);
      const Tensor right = random_matrix(depth, columns, dtype, Layout::Columns);
      for (const Tensor& addend :
           {random_dense({}, dtype), random_dense({1}, dtype), random_dense({columns}, dtype),
            random_dense({1, columns}, dtype), random_dense({rows, 1}, dtype),
            random_matrix(rows, columns, dtype, Layout::PaddedRows),
            random_matrix(rows, columns, dtype, Layout::Columns),
            random_matrix(rows, columns, dtype, Layout::Reversed)}) {
        SCOPED_TRACE(label(shape, dtype) + " plus " + describe(addend));
        EXPECT_TRUE(is_product(addmm(addend, left, right), left, right, addend));
        EXPECT_TRUE(
            is_product(addmm(addend, left, right, beta, alpha), left, right, addend, beta, alpha));
      }
    }
  }
}

TEST_P(Product, NeverReadsWhatZeroScales) {
  for (const DType dtype : kFloats) {
    for (const Shape shape : kOneOfEachClass) {
      SCOPED_TRACE(label(shape, dtype));
      const auto [rows, columns, depth] = shape;
      const Tensor left = random_matrix(rows, depth, dtype);
      const Tensor right = random_matrix(depth, columns, dtype, Layout::Columns);
      const Tensor nans = filled({rows, columns}, NAN, dtype);
      EXPECT_TRUE(is_product(addmm(nans, left, right, 0, 2), left, right, {}, 0, 2));

      const Tensor addend = random_matrix(rows, columns, dtype);
      EXPECT_EQ(values_of(addmm(addend, filled({rows, depth}, NAN, dtype), right, 1, 0)),
                values_of(addend));
    }
  }
}

TEST_P(Product, OfDepthZeroIsTheScaledAddend) {
  for (const DType dtype : kNumbers) {
    for (const int64_t size : {3, 130}) {
      const Tensor left = filled({size, 0}, 0, dtype);
      const Tensor right = filled({0, size + 1}, 0, dtype);
      const Tensor addend = filled({size, size + 1}, 3, dtype);
      const Scalar alpha = is_floating(dtype) ? Scalar(INFINITY) : Scalar(7);
      EXPECT_THAT(values_of(addmm(addend, left, right, 5, alpha)), Each(15)) << dtype_name(dtype);
      EXPECT_THAT(values_of(mm(left, right)), Each(0)) << dtype_name(dtype);
    }
  }
}

TEST_P(Product, IgnoresTheStrideOfASizeOneDimension) {
  for (const DType dtype : {DType::Float32, DType::BFloat16, DType::Int32}) {
    for (const int64_t stride : {0, 1, 2, 1000, -7}) {
      const Tensor row = random_strided({1, 40}, {stride, 1}, dtype);
      const Tensor column = random_strided({40, 1}, {1, stride}, dtype);
      const Tensor square = random_matrix(40, 40, dtype);
      EXPECT_TRUE(is_product(mm(row, column), row, column));
      EXPECT_TRUE(is_product(mm(column, row), column, row));
      EXPECT_TRUE(is_product(mm(row, square), row, square));
      EXPECT_TRUE(is_product(mm(square, column), square, column));
    }
  }
}

TEST_P(Product, OfSixteenBitFloatsIsRoundedOnce) {
  // Rounding the sum of 4097 ones, at the end or on the way, would give at most 4096.
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    for (const int64_t size : {1, 20}) {
      const Tensor ones = filled({size, 4097}, 1, dtype);
      EXPECT_THAT(values_of(linear(ones, ones, filled({size}, -4096, dtype))), Each(1));
    }
  }
}

TEST_P(Product, MayPassTheRangeOfFloat16OnTheWay) {
  const Tensor large = filled({4, 4}, 1024, DType::Float16);
  EXPECT_THAT(values_of(addmm(large, large, large, 0, 0x1p-10)), Each(4096));
  EXPECT_THAT(values_of(mm(large, large)), Each(INFINITY));
}

TEST_P(Product, KeepsANanInItsOwnRowAndColumn) {
  for (const auto [rows, columns, depth] : kOneOfEachClass) {
    const Tensor input = filled({rows, depth}, 0, DType::Float32);
    const Tensor weight = filled({columns, depth}, 0, DType::Float32);
    input.mutable_data<float>()[depth] = INFINITY;
    weight.mutable_data<float>()[columns * depth - 1] = NAN;
    const std::vector<double> values = values_of(linear(input, weight));
    for (int64_t i = 0; i < rows * columns; ++i) {
      EXPECT_EQ(std::isnan(values[i]), i / columns == 1 || i % columns == columns - 1) << i;
    }
  }
}

TEST_P(Product, HasTheSameBitsOnAnyNumberOfThreads) {
  for (const DType dtype : {DType::Float32, DType::BFloat16, DType::Int16}) {
    for (const Shape shape : {Shape{131, 141, 300}, Shape{3, 301, 1100}, Shape{2000, 9, 200}}) {
      // BLAS cannot take a negative stride, so float32 stays with our own kernels too.
      const Tensor left = random_strided({shape.rows, shape.depth}, {-shape.depth, 1}, dtype);
      const Tensor right = random_matrix(shape.depth, shape.columns, dtype, Layout::Columns);
      const Tensor addend = random_matrix(shape.rows, shape.columns, dtype);
      const Tensor serial = addmm(addend, left, right);
      EXPECT_TRUE(is_product(serial, left, right, addend));
      for (const int count : {2, 3, 4}) {
        const ScopedThreads threads(count);
        EXPECT_EQ(values_of(addmm(addend, left, right)), values_of(serial)) << label(shape, dtype);
      }
    }
  }
}

TEST_P(Product, FillsAPaddedOrTransposedResult) {
  for (const DType dtype : {DType::Float32, DType::BFloat16}) {
    for (const auto [rows, columns, depth] : kOneOfEachClass) {
      for (const Layout layout : {Layout::PaddedRows, Layout::PaddedColumns}) {
        const Tensor out = random_matrix(rows, columns, dtype, layout);
        const Tensor left = random_matrix(rows, depth, dtype);
        const Tensor right = random_matrix(depth, columns, dtype, Layout::Columns);
        cpu::gemm({.geometry = {layout_of(out), layout_of(left), layout_of(right)},
                   .dtype = dtype,
                   .out = out.mutable_data(),
                   .left = left.data(),
                   .right = right.data()});
        EXPECT_TRUE(is_product(out, left, right));
        const int64_t dense = layout == Layout::PaddedRows ? columns : rows;
        const Tensor padding = make_view(out, {3}, {1}, dense);
        EXPECT_THAT(values_of(padding), Each(testing::IsNan()));
      }
    }
  }
}

TEST_P(Product, OfSixteenBitFactorsCanStayWide) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    for (const auto [rows, columns, depth] : kOneOfEachClass) {
      const Tensor left = random_matrix(rows, depth, dtype);
      const Tensor right = random_matrix(depth, columns, dtype, Layout::Columns);
      const Tensor out = allocate({rows, columns}, DType::Float32);
      cpu::gemm({.geometry = {layout_of(out), layout_of(left), layout_of(right)},
                 .dtype = dtype,
                 .out = out.mutable_data(),
                 .left = left.data(),
                 .right = right.data(),
                 .out_dtype = DType::Float32});
      EXPECT_TRUE(is_product(out, left.to(DType::Float32), right.to(DType::Float32)));
    }
  }
}

TEST_P(Product, AddsAResidualBeforeItsActivation) {
  for (const DType dtype : kFloats) {
    for (const auto [rows, columns, depth] : kOneOfEachClass) {
      const Tensor input = random_matrix(rows, depth, dtype);
      const Tensor weight = random_matrix(columns, depth, dtype);
      for (const Layout layout : {Layout::Rows, Layout::Columns, Layout::RepeatedRow}) {
        const Tensor residual = random_matrix(rows, columns, dtype, layout);
        const Tensor sums = linear_bias_act(input, weight, {}, "none", residual);
        EXPECT_TRUE(is_product(sums, input, transpose(weight, 0, 1), residual));
        EXPECT_EQ(values_of(linear_bias_act(input, weight, {}, "relu", residual)),
                  values_of(relu(sums)));
      }
    }
  }
}

TEST_P(Product, ReachesRowsThatAreBillionsOfElementsApart) {
  constexpr int64_t kSize = 104;
  const Tensor dense = random_matrix(kSize, kSize, DType::Float32);
  // BLAS takes the first stride, and only its products need more than 32 bits.
  for (const int64_t stride : {int64_t{1} << 30, int64_t{1} << 31, (int64_t{1} << 32) + 1024}) {
    const size_t bytes = kSize * stride * sizeof(float);
    void* memory = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(memory, MAP_FAILED);
    for (int64_t row = 0; row < kSize; ++row) {
      float* const start = static_cast<float*>(memory) + row * stride;
      const size_t into_page = reinterpret_cast<uintptr_t>(start) % getpagesize();
      ASSERT_EQ(mprotect(reinterpret_cast<char*>(start) - into_page, getpagesize(),
                         PROT_READ | PROT_WRITE),
                0);
      std::copy_n(dense.data<float>() + row * kSize, kSize, start);
    }
    for (const Dims& strides : {Dims{stride, 1}, Dims{1, stride}}) {
      const Tensor far = from_blob(memory, {kSize, kSize}, DType::Float32, {.strides = strides});
      EXPECT_TRUE(is_product(mm(far, dense), far, dense)) << stride;
      EXPECT_TRUE(is_product(mm(dense, far), dense, far)) << stride;
      EXPECT_TRUE(is_product(addmm(far, far, far), far, far, far)) << stride;
    }
    munmap(memory, bytes);
  }
}

}  // namespace
}  // namespace opsmith::gemm_test
