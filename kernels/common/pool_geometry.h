// The windows of a pooling op, for shape rules and for every back end.
#pragma once

#include <opsmith/kernels/common/window_geometry.h>

namespace opsmith::inline kernel_detail {

struct PoolSettings {
  IntList kernel_size;
  IntList stride;  // empty for that of `kernel_size`
  IntList padding;
  IntList dilation;
  bool ceil_mode = false;
};

/// Along one dimension, the elements of a window that are in the input.
struct WindowSpan {
  int64_t first;  // its index in the input
  int64_t count;
  int64_t first_tap;
  int64_t padded_count;  // with the padding, but not what `ceil_mode` lets hang over it
};

class OPSMITH_API PoolGeometry {
 public:
  /// Windows of one size over the last `spatial_dims` of `input`. Throws if there are none, and
  /// then calls the input `name`.
  PoolGeometry(IntList input, size_t spatial_dims, const PoolSettings& settings,
               const char* name = "self");

  /// As many windows as `output_size` asks for, which cover the input evenly.
  static PoolGeometry adaptive(IntList input, size_t spatial_dims, IntList output_size);

  /// The windows of a convolution, over [batch, channels, depth, height, width].
  PoolGeometry(int64_t batch, int64_t channels, const WindowAxes& axes);

  size_t spatial_dims() const { return spatial_dims_; }
  bool is_batched() const { return output_sizes_.size() == spatial_dims_ + 2; }
  bool is_adaptive() const { return adaptive_; }
  const Dims& output_sizes() const { return output_sizes_; }

  /// Strides for a tensor of `sizes`: channels-last if `model` is, and otherwise empty.
  Dims strides_like(const Tensor& model, IntList sizes) const;

  /// If the windows are adaptive, `kernel` and `stride` are upper bounds.
  const WindowAxes& axes() const { return axes_; }

  WindowSpan span(size_t axis_index, int64_t window) const {
    const WindowAxis& axis = axes_[axis_index];
    if (adaptive_) {
      const IndexRange range = reach(axis_index, {window, window + 1});
      return {range.begin, range.size(), 0, range.size()};
    }
    const IndexRange taps = axis.taps_inside(window);
    const int64_t room = axis.input + axis.padding - axis.index(window, 0);
    return {axis.index(window, taps.begin), taps.size(), taps.begin,
            std::min(axis.kernel, axis.dilation == 1 ? room : (room - 1) / axis.dilation + 1)};
  }

  /// The part of the input that holds these windows, of which there is at least one.
  IndexRange reach(size_t axis_index, IndexRange windows) const;

 private:
  PoolGeometry(const char* name, IntList input, size_t spatial_dims);

  WindowAxis& spatial_axis(size_t dim) { return axes_[kMaxSpatialDims - spatial_dims_ + dim]; }

  size_t spatial_dims_;
  bool adaptive_ = false;
  Dims output_sizes_;
  WindowAxes axes_;
};

}  // namespace opsmith::inline kernel_detail
