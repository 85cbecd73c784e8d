// Tensors of chosen layouts, and their values. None of this uses the kernels under test.
#pragma once

#include <gtest/gtest.h>
#include <opsmith/core/make_tensor.h>

#include <functional>
#include <limits>
#include <random>

namespace opsmith::engine_test {

using Sizes = std::vector<int64_t>;
using Values = std::vector<double>;
using Random = std::mt19937;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr DType kFloats[] = {DType::Float16, DType::BFloat16, DType::Float32,
                                    DType::Float64};
inline constexpr DType kDTypes[] = {DType::Bool,    DType::UInt8,  DType::Int8,    DType::Int16,
                                    DType::Int32,   DType::Int64,  DType::Float16, DType::BFloat16,
                                    DType::Float32, DType::Float64};

/// An empty member stands for what a contiguous tensor has.
struct Layout {
  Sizes order = {};         // the dimensions, outermost first
  Sizes steps = {};         // each dimension takes every so-manyth element, backwards if negative
  int64_t row_padding = 0;  // unused elements after the innermost dimension
};

/// A view into memory whose every other bit is set, so that a stray read of floats finds NaN.
Tensor guarded(IntList sizes, DType dtype, const Layout& layout = {});

/// Whether a tensor from `guarded` has had only its own elements written. It erases those.
bool guards_hold(const Tensor& tensor);

/// Sets the elements, in row-major order, to `value(0)`, `value(1)` and so on.
Tensor assign(const Tensor& tensor, const std::function<double(int64_t)>& value);

/// Whole numbers from `low` to `high`, with which short sums and products are exact.
Tensor with_integers(const Tensor& tensor, Random& random, int low = -3, int high = 3);

/// Numbers from 0.5 to 1.5 that use every bit, so that sums depend on their order.
Tensor with_noise(const Tensor& tensor, Random& random);

/// Sizes around the edges of vectors and tiles, whose product is at most `max_elements`.
Sizes random_sizes(Random& random, int64_t max_elements);

Layout random_layout(Random& random, size_t rank);

/// An operand that broadcasts to `sizes`: by fewer dimensions, sizes of 1 or strides of 0.
Tensor random_operand(Random& random, IntList sizes, DType dtype);

/// The values in row-major order, after broadcasting to `sizes`.
Values values_of(const Tensor& tensor, IntList sizes);
inline Values values_of(const Tensor& tensor) { return values_of(tensor, tensor.sizes()); }

/// The values grouped by their indices in the dimensions whose bits are not set in `dims`.
std::vector<Values> group(const Values& values, IntList sizes, uint32_t dims);

/// Each element equals its expected value, cast to the tensor's dtype. NaN equals NaN.
testing::AssertionResult holds(const Tensor& tensor, const Values& expected);

/// The dtype, sizes and strides.
std::string layout_of(const Tensor& tensor);

}  // namespace opsmith::engine_test
