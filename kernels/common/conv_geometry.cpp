#include <opsmith/kernels/common/conv_geometry.h>

#include <numeric>

namespace opsmith::inline kernel_detail {

ConvGeometry::ConvGeometry(IntList input, IntList weight, const ConvSettings& settings)
    : spatial_dims_(weight.size() - 2), transposed_(settings.transposed), groups_(settings.groups) {
  if (weight.size() < 3 || spatial_dims_ > kMaxSpatialDims) {
    throw ValueError("weight must be 3-d to 5-d, but has sizes ", weight);
  }
  if (input.size() != weight.size()) {
    throw ValueError("input must be ", weight.size(), "-d like weight, but has sizes ", input);
  }
  batch_ = input[0];
  measure_channels(input, weight);
  measure_axes(input.drop_first(2), weight.drop_first(2), settings);
}

void ConvGeometry::measure_channels(IntList input, IntList weight) {
  if (groups_ < 1) throw ValueError("groups must be at least 1, but is ", groups_);
  if (weight[0] == 0 || weight[0] % groups_ != 0) {
    throw ValueError("the first size of weight must be a positive multiple of groups=", groups_,
                     ", but weight has sizes ", weight);
  }
  const int64_t grouped = checked_numel({weight[1], groups_});
  input_channels_ = transposed_ ? weight[0] : grouped;
  output_channels_ = transposed_ ? grouped : weight[0];
  if (input[1] != input_channels_) {
    throw ValueError("input must have ", input_channels_, " channels for weight ", weight,
                     " and groups=", groups_, ", but has ", input[1]);
  }
}

void ConvGeometry::measure_axes(IntList input, IntList kernel, const ConvSettings& settings) {
  const Dims stride = spatial_setting("stride", settings.stride, spatial_dims_, 1);
  const Dims padding = spatial_setting("padding", settings.padding, spatial_dims_, 0);
  const Dims dilation = spatial_setting("dilation", settings.dilation, spatial_dims_, 1);
  const Dims extra = spatial_setting("output_padding", settings.output_padding, spatial_dims_, 0);
  if (checked_numel(kernel) == 0) {
    throw ValueError("the spatial sizes of weight must be at least 1, but are ", kernel);
  }
  if (checked_numel(input) == 0 && batch_ != 0 && input_channels_ != 0) {
    throw ValueError("the spatial sizes of input must be at least 1, but are ", input);
  }

  for (size_t dim = 0; dim < spatial_dims_; ++dim) {
    WindowAxis& axis = axes_[kMaxSpatialDims - spatial_dims_ + dim];
    axis = {.kernel = kernel[dim],
            .stride = stride[dim],
            .padding = padding[dim],
            .dilation = dilation[dim]};
    const int64_t extent = checked_length(1, axis.kernel - 1, axis.dilation);
    if (transposed_) {
      if (extra[dim] >= std::max(axis.stride, axis.dilation)) {
        throw ValueError("output_padding must be less than stride ", stride, " or dilation ",
                         dilation, ", but is ", extra);
      }
      axis.output = input[dim];
      axis.input =
          checked_length(extent + extra[dim], axis.output - 1, axis.stride) - 2 * axis.padding;
      if (axis.input < 1) {
        throw ValueError("padding ", padding, " leaves no output for an input of spatial sizes ",
                         input, " and a kernel of ", kernel);
      }
    } else {
      axis.input = input[dim];
      const int64_t padded = checked_length(axis.input, 2, axis.padding);
      if (padded < extent) {
        throw ValueError("a kernel of ", kernel, " with dilation ", dilation,
                         " does not fit an input of spatial sizes ", input, " with padding ",
                         padding);
      }
      axis.output = (padded - extent) / axis.stride + 1;
    }
  }
}

Dims ConvGeometry::output_sizes() const {
  Dims sizes{batch_, output_channels_};
  for (const WindowAxis& axis : List<WindowAxis>(axes_).last(spatial_dims_)) {
    sizes.push_back(transposed_ ? axis.input : axis.output);
  }
  return sizes;
}

int64_t ConvGeometry::phase_count(size_t axis) const {
  return transposed_ ? std::min(axes_[axis].stride, axes_[axis].input) : 1;
}

ConvPhase ConvGeometry::phase(size_t axis, int64_t index) const {
  const WindowAxis& forward = axes_[axis];
  if (!transposed_) return {forward};

  // Output `index + j * stride` gets tap t from input `j + shift(t) / stride`, if that divides.
  const auto shift = [&](int64_t tap) { return index + forward.padding - tap * forward.dilation; };
  const int64_t common = std::gcd(forward.stride, forward.dilation);
  const int64_t period = forward.stride / common;
  ConvPhase phase{.windows = {.input = forward.output,
                              .output = (forward.input - index - 1) / forward.stride + 1,
                              .kernel = 0,
                              .dilation = forward.dilation / common},
                  .first_output = index,
                  .output_step = forward.stride,
                  .tap_step = -period};
  // The last tap reads the earliest input, so the filter is walked backwards.
  for (int64_t tap = forward.kernel - 1; tap >= 0 && tap >= forward.kernel - period; --tap) {
    if (shift(tap) % forward.stride != 0) continue;
    phase.first_tap = tap;
    phase.windows.kernel = tap / period + 1;
    phase.windows.padding = -shift(tap) / forward.stride;
    break;
  }
  return phase;
}

}  // namespace opsmith::inline kernel_detail
