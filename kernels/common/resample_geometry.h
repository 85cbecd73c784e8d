// The checked geometry of padding, upsampling and pixel shuffles, for shape rules and for every
// back end.
#pragma once

#include <opsmith/core/tensor.h>
#include <opsmith/kernels/common/resample_axis.h>

#include <string_view>
#include <vector>

namespace opsmith::inline kernel_detail {

class OPSMITH_API ResampleGeometry {
 public:
  /// `pad` has the widths before and after the last dimension, then the one before it, and so on.
  static ResampleGeometry padding(IntList input, IntList pad, std::string_view mode);

  /// Over all but the first two dimensions. A missing or non-positive scale follows from the sizes.
  static ResampleGeometry upsampling(IntList input, IntList output_size, FloatList scales,
                                     bool is_linear, bool align_corners);

  /// The map that gives the gradient.
  ResampleGeometry transposed() const;

  Dims result_sizes() const;

  /// Whether each element of the result is a copy of one element, or the constant.
  bool only_picks() const;

  /// The axes of tensors that are packed like `out`, with the outermost first. Neighbours that
  /// change nothing are merged into one.
  std::vector<ResampleAxis> in_memory_order(const Tensor& out) const;

 private:
  explicit ResampleGeometry(IntList input);

  std::vector<ResampleAxis> axes_;
};

/// The two sides of a pixel shuffle as [batch, channel, row, row in the block, column, column in
/// the block], so that it is a copy between them.
struct OPSMITH_API BlockViews {
  /// Both are packed, and not empty.
  BlockViews(const Tensor& deep_images, const Tensor& wide_images, int64_t factor);

  Tensor deep;  // the side with more channels
  Tensor wide;
};

}  // namespace opsmith::inline kernel_detail
