// A number that remembers whether it is a bool, an integer or a float.
#pragma once

#include <opsmith/core/dtype.h>
#include <opsmith/core/text.h>

namespace opsmith {

class Scalar {
 public:
  constexpr Scalar() : Scalar(0) {}

  template <std::integral T>
  constexpr Scalar(T value)
      : integer_(static_cast<int64_t>(value)),
        dtype_(std::same_as<T, bool> ? DType::Bool : DType::Int64) {}

  template <std::floating_point T>
  constexpr Scalar(T value) : real_(static_cast<double>(value)), dtype_(DType::Float64) {}

  Scalar(Float16 value) : Scalar(static_cast<float>(value)) {}
  Scalar(BFloat16 value) : Scalar(static_cast<float>(value)) {}

  /// Bool, Int64 or Float64.
  constexpr DType dtype() const { return dtype_; }
  constexpr bool is_floating() const { return dtype_ == DType::Float64; }

  /// The value as an element of type `T`; see cast_element.
  template <class T>
  T to() const {
    return is_floating() ? cast_element<T>(real_) : cast_element<T>(integer_);
  }

 private:
  union {
    int64_t integer_;
    double real_;
  };
  DType dtype_;
};

inline std::string to_string(Scalar value) {
  if (value.dtype() == DType::Bool) return detail::text_of(value.to<bool>());
  if (value.is_floating()) return detail::text_of(value.to<double>());
  return detail::text_of(value.to<int64_t>());
}

}  // namespace opsmith
