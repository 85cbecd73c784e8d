// The arithmetic of the 8-bit ops, which every back end must do to the bit.
#pragma once

#include <opsmith/core/arguments.h>
#include <opsmith/core/tensor.h>

#include <cfloat>

namespace opsmith::inline kernel_detail {

/// With this bit flipped, an element of either 8-bit dtype reads as its value plus the bit. So one
/// loop over unsigned bytes serves both.
constexpr uint8_t sign_bit_of(DType dtype) { return dtype == DType::Int8 ? 0x80 : 0; }

constexpr int32_t value_of_byte(uint8_t byte, uint8_t sign_bit) {
  return (byte ^ sign_bit) - sign_bit;
}

/// A tensor with an element for each channel, or with one for all. None stands for zeros.
template <class T>
class ChannelValues {
 public:
  explicit ChannelValues(OptionalTensor tensor)
      : data_(tensor ? static_cast<const T*>(tensor->data()) : nullptr),
        stride_(tensor && tensor->numel() > 1 ? tensor->stride(0) : 0) {}

  constexpr T operator[](int64_t channel) const {
    return data_ != nullptr ? data_[channel * stride_] : T{0};
  }

 private:
  const T* data_;
  int64_t stride_;
};

/// The channel of each element of a tensor, as an operand that broadcasts to it.
struct ChannelIndex {
  ChannelIndex(const Tensor& input, const Tensor& scale, OptionalTensor zero_point, int64_t axis) {
    if (scale.numel() == 1 && (!zero_point || zero_point->numel() == 1)) return;
    sizes = Dims::filled(input.dim() - wrap_dim(axis, input.dim()), 1);
    strides = sizes;
    count = sizes[0] = input.size(axis);
  }

  int64_t count = 1;
  Dims sizes;
  Dims strides;
};

constexpr bool is_valid_scale(float scale) { return scale > 0 && scale <= FLT_MAX; }

[[noreturn]] inline void throw_bad_scale(const char* name, float scale) {
  throw ValueError(name, " must be positive and finite, but holds ", static_cast<double>(scale));
}

/// The nearest integer within small whole bounds, and the even one in a tie. NaN gives `lowest`.
/// Compilers vectorise this, which they do not with `rint` on every target.
template <class T>
constexpr T round_within(T value, T lowest, T highest) {
  constexpr T kDropsFraction = sizeof(T) == sizeof(float) ? 0x1.8p23 : 0x1.8p52;
  value = value > lowest ? value : lowest;
  value = value < highest ? value : highest;
  return value + kDropsFraction - kDropsFraction;
}

constexpr uint8_t quantized_byte(float value, float scale, float zero_point, uint8_t sign_bit) {
  const float lowest = static_cast<float>(-sign_bit) - zero_point;
  const float steps = round_within(value / scale, lowest, lowest + UINT8_MAX);
  return static_cast<uint8_t>(static_cast<int32_t>(steps + zero_point));
}

constexpr float dequantized_value(uint8_t byte, float scale, float zero_point, uint8_t sign_bit) {
  return (static_cast<float>(value_of_byte(byte, sign_bit)) - zero_point) * scale;
}

/// What takes a product's sums to the scale of its result. It is finite, so a sum of 0 stays 0.
constexpr float sum_multiplier(float input_scale, float weight_scale, float output_scale) {
  const float multiplier = input_scale * weight_scale / output_scale;
  return multiplier < FLT_MAX ? multiplier : FLT_MAX;
}

/// ONNX's reference evaluator adds the zero point before it rounds a convolution, and after it
/// rounds a matrix product. The two differ in a tie, if the zero point is odd.
enum class ZeroPointOrder : uint8_t { BeforeRounding, AfterRounding };

/// Turns a product's sums into the bytes of its result, in float64 as that evaluator does.
class Requantizer {
 public:
  constexpr Requantizer(uint8_t zero_point, uint8_t sign_bit, ZeroPointOrder order)
      : zero_point_(value_of_byte(zero_point, sign_bit)),
        lowest_(-sign_bit),
        added_after_(order == ZeroPointOrder::AfterRounding ? zero_point_ : 0) {}

  constexpr int32_t zero_point() const { return zero_point_; }
  constexpr int32_t lowest() const { return lowest_; }

  /// `sum` is the bits of an int32 that may have wrapped.
  constexpr uint8_t operator()(uint32_t sum, double multiplier) const {
    const double scaled = static_cast<int32_t>(sum) * multiplier + (zero_point_ - added_after_);
    const double lowest = lowest_ - added_after_;
    const auto rounded = static_cast<int32_t>(round_within(scaled, lowest, lowest + UINT8_MAX));
    return static_cast<uint8_t>(rounded + added_after_);
  }

 private:
  int32_t zero_point_;
  int32_t lowest_;
  int32_t added_after_;
};

}  // namespace opsmith::inline kernel_detail
