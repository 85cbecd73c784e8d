// The input of an 8-bit convolution, in the form that the inner loops read.
#pragma once

#include <opsmith/kernels/common/quantized_conv.h>

namespace opsmith::cpu {

/// A padded channels-last copy of the differences from the zero point. Offsets are in elements.
class PaddedImages {
 public:
  explicit PaddedImages(const QuantizedConv& conv);

  /// It may be read for kColumnSlack elements past its end.
  const int16_t* data() const { return copy_.data<int16_t>(); }

  /// From the start of a window.
  int64_t tap_offset(int64_t y, int64_t x) const {
    return (y * height_.tap_step * width_.size() + x * width_.tap_step) * channels_;
  }

  /// Writes where these windows start, counting through the whole batch.
  void list_windows(IndexRange positions, int64_t* offsets) const;

 private:
  /// Along one dimension the copy has all that the windows span, or if that is less, the taps of
  /// each window in turn. So a wide stride, dilation or padding costs no memory.
  struct Axis {
    explicit Axis(const WindowAxis& axis);

    int64_t size() const { return copied.output * copied.kernel; }

    WindowAxis copied;  // the copy has each tap of each of these windows
    int64_t windows;
    int64_t window_step;
    int64_t tap_step;
  };

  void gather_row(uint8_t* to, const Tensor& input, int64_t row, uint8_t zero_point) const;

  Axis height_;
  Axis width_;
  int64_t channels_;
  Tensor copy_;
};

}  // namespace opsmith::cpu
