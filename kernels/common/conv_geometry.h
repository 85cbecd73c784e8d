// The sizes of a convolution, forward or transposed, for shape rules and for every back end.
#pragma once

#include <opsmith/kernels/common/window_geometry.h>

namespace opsmith::inline kernel_detail {

/// The arguments of `convolution` that are not tensors.
struct ConvSettings {
  IntList stride;
  IntList padding;
  IntList dilation;
  bool transposed = false;
  IntList output_padding;
  int64_t groups = 1;
};

/// Along one dimension, a set of evenly spaced outputs that are a forward convolution of the input
/// with evenly spaced taps of the filter.
struct ConvPhase {
  WindowAxis windows;
  int64_t first_output = 0;
  int64_t output_step = 1;
  int64_t first_tap = 0;
  int64_t tap_step = 1;
};

class OPSMITH_API ConvGeometry {
 public:
  /// Throws unless the sizes and the settings fit together.
  ConvGeometry(IntList input, IntList weight, const ConvSettings& settings);

  size_t spatial_dims() const { return spatial_dims_; }
  bool is_transposed() const { return transposed_; }
  int64_t groups() const { return groups_; }
  int64_t input_channels() const { return input_channels_; }
  int64_t output_channels() const { return output_channels_; }
  Dims output_sizes() const;

  /// The windows of the forward convolution. A transposed one maps their outputs to their inputs.
  const WindowAxes& axes() const { return axes_; }

  /// Those of them that a result with these spatial sizes has, which may be fewer.
  WindowAxes axes_for(IntList result) const {
    WindowAxes axes = axes_;
    for (size_t dim = 0; dim < spatial_dims_; ++dim) {
      axes[kMaxSpatialDims - spatial_dims_ + dim].output = result[dim];
    }
    return axes;
  }

  /// The phases along an axis cover each output once. A forward convolution has one. A transposed
  /// one has as many as its stride, so that a kernel need neither scatter nor insert zeros.
  int64_t phase_count(size_t axis) const;
  ConvPhase phase(size_t axis, int64_t index) const;

 private:
  void measure_channels(IntList input, IntList weight);
  void measure_axes(IntList input, IntList weight, const ConvSettings& settings);

  size_t spatial_dims_;
  bool transposed_;
  int64_t groups_;
  int64_t batch_ = 0;
  int64_t input_channels_ = 0;
  int64_t output_channels_ = 0;
  WindowAxes axes_;
};

}  // namespace opsmith::inline kernel_detail
