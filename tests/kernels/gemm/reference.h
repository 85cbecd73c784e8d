// Matrices in every layout, and their products worked out by plain loops.
#pragma once

#include <gtest/gtest.h>
#include <opsmith/core/arguments.h>
#include <opsmith/core/parallel.h>

#include <vector>

namespace opsmith::gemm_test {

inline constexpr DType kFloats[] = {DType::Float16, DType::BFloat16, DType::Float32,
                                    DType::Float64};
inline constexpr DType kIntegers[] = {DType::UInt8, DType::Int8, DType::Int16, DType::Int32,
                                      DType::Int64};
inline constexpr DType kNumbers[] = {DType::UInt8,    DType::Int8,    DType::Int16,
                                     DType::Int32,    DType::Int64,   DType::Float16,
                                     DType::BFloat16, DType::Float32, DType::Float64};

enum class Layout { Rows, Columns, PaddedRows, PaddedColumns, Stepped, Reversed, RepeatedRow };

/// Floats are in [-1, 1], and integers cover their whole range. The gaps between elements hold NaN,
/// and the memory ends with the last element.
Tensor random_strided(IntList sizes, IntList strides, DType dtype);
Tensor random_dense(IntList sizes, DType dtype);
Tensor random_matrix(int64_t rows, int64_t columns, DType dtype, Layout layout = Layout::Rows);
Tensor filled(IntList sizes, double value, DType dtype);

/// The elements in row-major order.
std::vector<double> values_of(const Tensor& tensor);

/// Whether `result` holds `beta * addend + alpha * (left @ right)`: exactly for integers, and for
/// floats within the error of the sum and one rounding. `left` and `result` may have any rank.
testing::AssertionResult is_product(const Tensor& result, const Tensor& left, const Tensor& right,
                                    OptionalTensor addend = {}, Scalar beta = 1, Scalar alpha = 1);

/// Sets opsmith's thread count until the end of the scope.
class ScopedThreads {
 public:
  explicit ScopedThreads(int count) { set_num_threads(count); }
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;
  ~ScopedThreads() { set_num_threads(saved_); }

 private:
  int saved_ = get_num_threads();
};

}  // namespace opsmith::gemm_test
