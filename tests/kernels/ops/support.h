// Inputs and expectations that the tests of the hand-written ops share.
#pragma once

#include <gtest/gtest.h>
#include <opsmith/opsmith.h>

#include <functional>
#include <limits>

namespace opsmith {

/// Lets GoogleTest print sizes and strides.
inline void PrintTo(IntList values, std::ostream* stream) { *stream << to_string(values); }

namespace test {

using Values = std::vector<double>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr DType kFloats[] = {DType::Float16, DType::BFloat16, DType::Float32,
                                    DType::Float64};

inline Values values_of(const Tensor& tensor) { return tensor.to_vector<double>(); }

/// 0, 1, 2, ... as float32.
Tensor counting(IntList sizes);

/// Seeded values, uniform within `spread` of `center`.
Tensor noise(IntList sizes, DType dtype = DType::Float32, double spread = 4, double center = 0);

/// A view with every dimension reversed, and so with negative strides.
Tensor flipped(const Tensor& tensor);

/// The same values in column-major order, with NaN between them, and with negative strides.
std::vector<Tensor> other_layouts(const Tensor& tensor);

/// The distance from 1 to the next number of a floating dtype.
double epsilon(DType dtype);

/// Each value is within `absolute + relative * |expected|`, or is NaN where that is expected.
testing::AssertionResult is_close(const Tensor& actual, const Values& expected, double relative,
                                  double absolute = 0);

/// `call` gives a result of the same sizes, strides and dtype on meta as on the CPU.
void expect_meta_agrees(const Tensor& input, const std::function<Tensor(const Tensor&)>& call);

/// `call` gives the same values on 1, 2, 3 and 7 threads.
void expect_same_on_any_thread_count(const std::function<Tensor()>& call);

/// The message of the `Kind` that `call` throws.
template <class Kind>
std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Kind& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// Runs a suite with one of the SIMD targets from `simd_targets()`.
class SimdTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override;
  void TearDown() override;
};

/// The targets that were built and that this machine supports.
std::vector<int64_t> simd_targets();
std::string simd_target_name(const testing::TestParamInfo<int64_t>& info);

}  // namespace test
}  // namespace opsmith
