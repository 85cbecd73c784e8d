// What the tests of the runtime share: short ways to make tensors and to look at results.
#pragma once

#include <gtest/gtest.h>
#include <opsmith/opsmith.h>

#include <ostream>

namespace opsmith {

using Numbers = std::vector<double>;

inline void PrintTo(DType dtype, std::ostream* stream) { *stream << dtype_name(dtype); }

/// A 1-d tensor of these values.
inline Tensor vector_of(FloatList numbers, DType dtype = DType::Float32) {
  return tensor<double>(numbers).to(dtype);
}

/// A tensor that counts from 1 in row-major order.
inline Tensor counting(IntList sizes, DType dtype = DType::Float32) {
  Numbers numbers(checked_numel(sizes));
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<double>(i + 1);
  }
  return tensor<double>(numbers, sizes).to(dtype);
}

inline Numbers values(const Tensor& tensor) { return tensor.to_vector<double>(); }

/// The message of the `Expected` that `action` throws. Any other exception fails the test.
template <class Expected, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace opsmith

#define EXPECT_ERROR(Expected, expression, message) \
  EXPECT_EQ(opsmith::message_of<Expected>([&] { static_cast<void>(expression); }), message)
