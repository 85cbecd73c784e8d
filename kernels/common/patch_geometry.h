// The windows of im2col and col2im, for shape rules and for every back end.
#pragma once

#include <opsmith/kernels/common/window_geometry.h>

namespace opsmith::inline kernel_detail {

struct OPSMITH_API PatchGeometry {
  /// `image` is a height and a width. Throws if no window fits it.
  PatchGeometry(IntList image, IntList kernel_size, IntList dilation, IntList padding,
                IntList stride);

  int64_t pixels() const { return height.input * width.input; }
  int64_t taps() const { return height.kernel * width.kernel; }
  int64_t windows() const { return height.output * width.output; }

  WindowAxis height;
  WindowAxis width;
};

}  // namespace opsmith::inline kernel_detail
