#include <opsmith/kernels/common/pool_geometry.h>

namespace opsmith::inline kernel_detail {
namespace {

int64_t count_windows(const WindowAxis& axis, bool ceil_mode) {
  const int64_t extent = checked_length(1, axis.kernel - 1, axis.dilation);
  const int64_t padded = checked_length(axis.input, 2, axis.padding);
  const int64_t room = padded - extent + (ceil_mode ? axis.stride - 1 : 0);
  if (room < 0) return 0;
  const int64_t last = room / axis.stride;
  const bool starts_too_late = ceil_mode && axis.index(last, 0) >= axis.input;
  return starts_too_late ? last : last + 1;
}

}  // namespace

PoolGeometry::PoolGeometry(const char* name, IntList input, size_t spatial_dims)
    : spatial_dims_(spatial_dims) {
  if (input.size() != spatial_dims + 1 && input.size() != spatial_dims + 2) {
    throw ValueError(name, " must be ", spatial_dims + 1, "-d or ", spatial_dims + 2,
                     "-d, but has sizes ", input);
  }
  if (checked_numel(input.last(spatial_dims)) == 0) {
    throw ValueError(name, " must have spatial sizes of at least 1, but has sizes ", input);
  }
  output_sizes_ = input.drop_last(spatial_dims);
  for (size_t dim = 0; dim < spatial_dims; ++dim) {
    spatial_axis(dim).input = input.last(spatial_dims)[dim];
  }
}

PoolGeometry::PoolGeometry(IntList input, size_t spatial_dims, const PoolSettings& settings,
                           const char* name)
    : PoolGeometry(name, input, spatial_dims) {
  if (output_sizes_.back() == 0) {
    throw ValueError(name, " must have at least 1 channel, but has sizes ", input);
  }
  const Dims kernel = spatial_setting("kernel_size", settings.kernel_size, spatial_dims, 1);
  const Dims stride = settings.stride.empty()
                          ? kernel
                          : spatial_setting("stride", settings.stride, spatial_dims, 1);
  const Dims padding = spatial_setting("padding", settings.padding, spatial_dims, 0);
  const Dims dilation = spatial_setting("dilation", settings.dilation, spatial_dims, 1);
  checked_numel(kernel);  // an average divides by it

  for (size_t dim = 0; dim < spatial_dims; ++dim) {
    if (padding[dim] > kernel[dim] / 2) {
      throw ValueError("padding must be at most half of kernel_size ", kernel, ", but is ",
                       padding);
    }
    WindowAxis& axis = spatial_axis(dim);
    axis.kernel = kernel[dim];
    axis.stride = stride[dim];
    axis.padding = padding[dim];
    axis.dilation = dilation[dim];
    axis.output = count_windows(axis, settings.ceil_mode);
    if (axis.output == 0) {
      throw ValueError("a window of kernel_size ", kernel, " with dilation ", dilation,
                       " does not fit ", name, " ", input, " with padding ", padding);
    }
    output_sizes_.push_back(axis.output);
  }
}

PoolGeometry PoolGeometry::adaptive(IntList input, size_t spatial_dims, IntList output_size) {
  PoolGeometry geometry("self", input, spatial_dims);
  geometry.adaptive_ = true;
  if (output_size.size() != spatial_dims) {
    throw ValueError("output_size must have ", spatial_dims, " values, but is ", output_size);
  }
  geometry.output_sizes_.append(spatial_setting("output_size", output_size, spatial_dims, 0));
  for (size_t dim = 0; dim < spatial_dims; ++dim) {
    WindowAxis& axis = geometry.spatial_axis(dim);
    axis.output = output_size[dim];
    if (axis.output == 0) continue;
    checked_length(0, axis.input, axis.output);  // `reach` multiplies them
    axis.stride = (axis.input - 1) / axis.output + 1;
    axis.kernel = axis.stride + (axis.input % axis.output == 0 ? 0 : 1);
  }
  return geometry;
}

PoolGeometry::PoolGeometry(int64_t batch, int64_t channels, const WindowAxes& axes)
    : spatial_dims_(kMaxSpatialDims),
      output_sizes_{batch, channels, axes[0].output, axes[1].output, axes[2].output},
      axes_(axes) {}

Dims PoolGeometry::strides_like(const Tensor& model, IntList sizes) const {
  if (!is_batched() || !has_channels_last_order(model)) return {};
  return dense_strides(sizes, MemoryFormat::ChannelsLast);
}

IndexRange PoolGeometry::reach(size_t axis_index, IndexRange windows) const {
  const WindowAxis& axis = axes_[axis_index];
  if (adaptive_) {
    return {windows.begin * axis.input / axis.output,
            (windows.end * axis.input - 1) / axis.output + 1};
  }
  const int64_t begin = std::clamp<int64_t>(axis.index(windows.begin, 0), 0, axis.input);
  return {begin, std::clamp(axis.index(windows.end - 1, axis.kernel - 1) + 1, begin, axis.input)};
}

}  // namespace opsmith::inline kernel_detail
