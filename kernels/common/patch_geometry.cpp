#include <opsmith/kernels/common/patch_geometry.h>

namespace opsmith::inline kernel_detail {

PatchGeometry::PatchGeometry(IntList image, IntList kernel_size, IntList dilation, IntList padding,
                             IntList stride) {
  const Dims kernels = spatial_setting("kernel_size", kernel_size, 2, 1);
  const Dims dilations = spatial_setting("dilation", dilation, 2, 1);
  const Dims paddings = spatial_setting("padding", padding, 2, 0);
  const Dims strides = spatial_setting("stride", stride, 2, 1);
  const auto axis = [&](size_t dim) -> WindowAxis {
    const int64_t room = checked_length(image[dim], 2, paddings[dim]) -
                         checked_length(1, kernels[dim] - 1, dilations[dim]);
    if (room < 0) {
      throw ValueError("a window of kernel_size ", kernels, " with dilation ", dilations,
                       " does not fit an image of ", image, " with padding ", paddings);
    }
    return {.input = image[dim],
            .output = room / strides[dim] + 1,
            .kernel = kernels[dim],
            .stride = strides[dim],
            .padding = paddings[dim],
            .dilation = dilations[dim]};
  };
  height = axis(0);
  width = axis(1);
  checked_numel(image);
  checked_numel({height.kernel, width.kernel, height.output, width.output});
}

}  // namespace opsmith::inline kernel_detail
