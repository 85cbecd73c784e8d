// The one form in which every back end computes the 8-bit products. A linear layer is a 1x1
// convolution of images of one pixel.
#pragma once

#include <opsmith/kernels/common/quantization.h>
#include <opsmith/kernels/common/window_geometry.h>

namespace opsmith::inline kernel_detail {

struct QuantizedTensor {
  Tensor values;
  Tensor scale;
  Tensor zero_point;

  uint8_t sign_bit() const { return sign_bit_of(values.dtype()); }
};

/// The arguments have passed the shape rule, but the scales have not been read.
struct OPSMITH_API QuantizedConv {
  static QuantizedConv of_conv2d(QuantizedTensor out, QuantizedTensor input, QuantizedTensor weight,
                                 OptionalTensor bias, IntList stride, IntList padding,
                                 IntList dilation, int64_t groups);

  /// `input` is contiguous.
  static QuantizedConv of_linear(QuantizedTensor out, QuantizedTensor input, QuantizedTensor weight,
                                 OptionalTensor bias);

  QuantizedTensor out;     // [batch, channels, height, width], contiguous or channels-last
  QuantizedTensor input;   // likewise, with any strides
  QuantizedTensor weight;  // [outputs, inputs of a group, height, width]
  OptionalTensor bias;
  WindowAxis height;
  WindowAxis width;
  int64_t groups;
  ZeroPointOrder order;

  int64_t positions() const { return out.values.size(0) * height.output * width.output; }
  int64_t group_outputs() const { return weight.values.size(0) / groups; }
  int64_t group_inputs() const { return weight.values.size(1); }
  /// The terms of each sum.
  int64_t depth() const { return group_inputs() * height.kernel * width.kernel; }

  /// Calls `check(name, scale)` for each scale.
  template <class Check>
  void check_scales(const Check& check) const {
    check("input_scale", input.scale);
    check("weight_scale", weight.scale);
    check("output_scale", out.scale);
  }
};

}  // namespace opsmith::inline kernel_detail
