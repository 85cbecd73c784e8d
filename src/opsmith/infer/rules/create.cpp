// Shape rules of the factories. Allocation checks the sizes.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>

#include <cmath>
#include <limits>

namespace opsmith::infer {
namespace {

/// The number of steps that cover the distance from `start` to `end`, or a negative number if they
/// lead away from it. It is exact for integers, whose distance may need 65 bits.
__int128_t count_steps(Scalar start, Scalar end, Scalar step) {
  if (start.is_floating() || end.is_floating() || step.is_floating()) {
    const double distance = end.to<double>() - start.to<double>();
    if (distance == 0) return 0;
    if ((distance < 0) != (step.to<double>() < 0)) return -1;
    const double count = std::ceil(distance / step.to<double>());
    // `start` itself counts even where the quotient underflows.
    return static_cast<__int128_t>(std::fmin(std::fmax(count, 1), 0x1p64));
  }
  const int64_t size = step.to<int64_t>();
  const __int128_t distance = __int128_t{end.to<int64_t>()} - start.to<int64_t>();
  if (distance != 0 && (distance < 0) != (size < 0)) return -1;
  return distance / size + (distance % size != 0 ? 1 : 0);
}

void check_finite(const char* name, Scalar value) {
  if (!std::isfinite(value.to<double>())) throw ValueError(name, " must be finite, but is ", value);
}

/// The widest run of consecutive integers that a dtype holds.
struct WholeNumbers {
  int64_t lowest;
  int64_t highest;
};

WholeNumbers whole_numbers_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) -> WholeNumbers {
    if constexpr (std::integral<T>) {
      return {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
    } else if constexpr (std::floating_point<T>) {
      constexpr int64_t kHighest = int64_t{1} << std::numeric_limits<T>::digits;
      return {-kHighest, kHighest};
    } else {
      constexpr int64_t kHighest = std::same_as<T, Float16> ? 2048 : 256;
      return {-kHighest, kHighest};
    }
  });
}

}  // namespace

TensorSpec full(IntList size, Scalar fill_value, std::optional<DType> dtype) {
  const DType natural = fill_value.is_floating() ? DType::Float32 : fill_value.dtype();
  const DType result = dtype.value_or(natural);
  check_fits("fill_value", fill_value, result);
  return {size, result};
}

TensorSpec random(IntList size, std::optional<DType> dtype) {
  return {size, dtype.value_or(DType::Float32)};
}

TensorSpec randint(int64_t low, int64_t high, IntList size, std::optional<DType> dtype) {
  if (high <= low) throw ValueError("high must be above low ", low, ", but is ", high);
  const DType result = dtype.value_or(DType::Int64);
  const auto [lowest, highest] = whole_numbers_of(result);
  if (low < lowest || high - 1 > highest) {
    throw ValueError("low and high must span only numbers from ", lowest, " to ", highest,
                     ", which ", result, " holds exactly, but span ", low, " to ", high - 1);
  }
  return {size, result};
}

TensorSpec arange(Scalar start, Scalar end, Scalar step, std::optional<DType> dtype) {
  check_finite("start", start);
  check_finite("end", end);
  check_finite("step", step);
  if (step.to<double>() == 0) throw ValueError("step must not be 0");
  const __int128_t count = count_steps(start, end, step);
  if (count < 0) {
    throw ValueError("step must lead from start ", start, " to end ", end, ", but is ", step);
  }
  if (count > INT64_MAX) {
    throw ValueError("the steps of ", step, " from start ", start, " to end ", end,
                     " overflow a 64-bit count");
  }

  const bool floating = start.is_floating() || end.is_floating() || step.is_floating();
  const DType result = dtype.value_or(floating ? DType::Float32 : DType::Int64);
  if (!is_floating(result)) {
    check_fits("start", start, DType::Int64);
    check_fits("step", step, DType::Int64);
  }
  return {{static_cast<int64_t>(count)}, result};
}

void fill(const Tensor& self, Scalar value) { check_fits("value", value, self.dtype()); }

}  // namespace opsmith::infer
