// Element types, and how they promote.
#pragma once

#include <opsmith/core/export.h>
#include <opsmith/core/half.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>

namespace opsmith {

enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

inline constexpr int kNumDTypes = 10;

/// The name that Python and ops.yaml use, such as "bfloat16".
OPSMITH_API const char* dtype_name(DType dtype);
inline std::string to_string(DType dtype) { return dtype_name(dtype); }

constexpr int64_t element_size(DType dtype) {
  // One hex digit for each dtype, from the right. GCC would build an array on the stack each time.
  constexpr int64_t kBytes = 0x8422842111;
  return kBytes >> (4 * static_cast<int>(dtype)) & 0xF;
}

constexpr bool is_floating(DType dtype) { return dtype >= DType::Float16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_floating(dtype); }
/// Whether it is one of the two 16-bit floats.
constexpr bool is_reduced_float(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16;
}

namespace detail {
/// 0 for bool, 1 for integers and 2 for floats.
constexpr int category(DType dtype) { return is_floating(dtype) ? 2 : (is_integer(dtype) ? 1 : 0); }
}  // namespace detail

/// Whether a result of dtype `from` may be written to an output of dtype `to`.
constexpr bool can_cast(DType from, DType to) {
  return detail::category(from) <= detail::category(to);
}

/// The dtype in which the two meet, by PyTorch's rules.
constexpr DType promote_types(DType a, DType b) {
  const DType low = a < b ? a : b;
  const DType high = a < b ? b : a;
  if (low == DType::UInt8 && high == DType::Int8) return DType::Int16;
  if (low == DType::Float16 && high == DType::BFloat16) return DType::Float32;
  return high;
}

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) {
      bits_ |= 1U << static_cast<int>(dtype);
    }
  }

  constexpr bool contains(DType dtype) const {
    return (bits_ >> static_cast<int>(dtype) & 1U) != 0;
  }

  friend constexpr DTypeSet operator|(DTypeSet left, DTypeSet right) {
    left.bits_ |= right.bits_;
    return left;
  }

 private:
  uint32_t bits_ = 0;
};

/// The names, as in "float32 or float64".
OPSMITH_API std::string to_string(DTypeSet dtypes);

inline constexpr DTypeSet kFloatingDTypes{DType::Float16, DType::BFloat16, DType::Float32,
                                          DType::Float64};
inline constexpr DTypeSet kIntegerDTypes{DType::UInt8, DType::Int8, DType::Int16, DType::Int32,
                                         DType::Int64};
inline constexpr DTypeSet kNumericDTypes = kIntegerDTypes | kFloatingDTypes;
inline constexpr DTypeSet kAllDTypes = kNumericDTypes | DTypeSet{DType::Bool};

/// Calls `visitor(std::type_identity<T>{})` with the C++ type of `dtype`.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::Bool:
      return visitor(std::type_identity<bool>{});
    case DType::UInt8:
      return visitor(std::type_identity<uint8_t>{});
    case DType::Int8:
      return visitor(std::type_identity<int8_t>{});
    case DType::Int16:
      return visitor(std::type_identity<int16_t>{});
    case DType::Int32:
      return visitor(std::type_identity<int32_t>{});
    case DType::Int64:
      return visitor(std::type_identity<int64_t>{});
    case DType::Float16:
      return visitor(std::type_identity<Float16>{});
    case DType::BFloat16:
      return visitor(std::type_identity<BFloat16>{});
    case DType::Float32:
      return visitor(std::type_identity<float>{});
    case DType::Float64:
      break;
  }
  return visitor(std::type_identity<double>{});
}

/// The dtype of the C++ type `T`. Any other type fails to compile.
template <class T>
inline constexpr DType dtype_of = [] {
  auto dtype = DType::Bool;
  while (
      !visit_dtype(dtype, [](auto tag) { return std::same_as<typename decltype(tag)::type, T>; })) {
    if (dtype == DType::Float64) __builtin_unreachable();  // T is not an element type
    dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  }
  return dtype;
}();

/// One element cast to another type, with no undefined cases: integers wrap, and a float goes to an
/// integer by way of int64, which saturates and takes NaN as 0.
template <class To, class From>
To cast_element(From value) {
  constexpr bool kFromInteger = std::integral<From>;
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (!std::is_arithmetic_v<From>) {
    return cast_element<To>(static_cast<float>(value));
  } else if constexpr (!std::is_arithmetic_v<To> && kFromInteger) {
    return To(static_cast<double>(value));
  } else if constexpr (std::integral<To> && !std::same_as<To, bool> && !kFromInteger) {
    if (value >= From{0x1p63}) return static_cast<To>(INT64_MAX);
    if (value < From{-0x1p63}) return static_cast<To>(INT64_MIN);
    return static_cast<To>(value == value ? static_cast<int64_t>(value) : 0);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace opsmith
