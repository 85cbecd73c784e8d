#include <opsmith/kernels/common/grid_geometry.h>

namespace opsmith::inline kernel_detail {

GridGeometry::GridGeometry(IntList input, IntList grid, int64_t interpolation_mode,
                           int64_t padding_mode, bool align_corners)
    : interpolation(static_cast<GridInterpolation>(interpolation_mode)),
      padding(static_cast<GridPadding>(padding_mode)),
      dims(static_cast<int>(input.size()) - 2) {
  if (dims != 2 && dims != 3) throw ValueError("input must be 4-d or 5-d, but has sizes ", input);
  if (grid.size() != input.size() || grid[0] != input[0] || grid.back() != dims) {
    throw ValueError("grid must have sizes [", input[0], dims == 2 ? ", H, W, 2]" : ", D, H, W, 3]",
                     " for input ", input, ", but has ", grid);
  }
  if (interpolation_mode < 0 || interpolation_mode > 2) {
    throw ValueError("interpolation_mode must be 0 (bilinear), 1 (nearest) or 2 (bicubic), but is ",
                     interpolation_mode);
  }
  if (padding_mode < 0 || padding_mode > 2) {
    throw ValueError("padding_mode must be 0 (zeros), 1 (border) or 2 (reflection), but is ",
                     padding_mode);
  }
  if (interpolation == GridInterpolation::Cubic && dims != 2) {
    throw ValueError("input must be 4-d for bicubic interpolation, but has sizes ", input);
  }
  checked_numel(input);
  images = input[0];
  channels = input[1];
  pixels = checked_numel(input.drop_first(2));
  points = checked_numel(grid.drop_first(1).drop_last(1));
  if (pixels == 0) {
    throw ValueError("input must have spatial sizes of at least 1, but has sizes ", input);
  }

  constexpr int kTapsOfMode[] = {2, 1, kMaxTaps};
  taps = kTapsOfMode[interpolation_mode];
  corners = 1;
  int64_t stride = 1;
  for (int axis = 0; axis < dims; ++axis) {
    const int64_t size = input[input.size() - 1 - axis];
    const double centre = static_cast<double>(size - 1) / 2;
    axes[axis] = {size, stride, centre, align_corners ? centre : centre + 0.5};
    stride *= size;
    corners *= taps;
  }
}

}  // namespace opsmith::inline kernel_detail
