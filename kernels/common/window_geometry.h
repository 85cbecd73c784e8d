// What convolution and pooling share: windows that slide over up to three spatial dimensions.
#pragma once

#include <opsmith/core/tensor.h>

#include <algorithm>
#include <array>

namespace opsmith::inline kernel_detail {

inline constexpr size_t kMaxSpatialDims = 3;

/// The indices [begin, end).
struct IndexRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool operator==(const IndexRange&) const = default;

  /// At most `count` of the indices, after the first `skipped`.
  IndexRange from(int64_t skipped, int64_t count) const {
    return {begin + skipped, std::min(end, begin + skipped + count)};
  }
};

/// Along one dimension, tap `t` of window `w` reads `w * stride - padding + t * dilation`.
struct WindowAxis {
  int64_t input = 1;   // elements
  int64_t output = 1;  // windows
  int64_t kernel = 1;  // taps
  int64_t stride = 1;
  int64_t padding = 0;  // in front; if negative, the first elements are skipped
  int64_t dilation = 1;

  int64_t index(int64_t window, int64_t tap) const {
    return window * stride - padding + tap * dilation;
  }

  /// The taps of this window that read the input and not the padding.
  IndexRange taps_inside(int64_t window) const {
    return steps_inside(index(window, 0), dilation, kernel);
  }

  /// The windows in which this tap reads the input.
  IndexRange windows_inside(int64_t tap) const {
    return steps_inside(index(0, tap), stride, output);
  }

 private:
  /// The `i` in [0, count) that put `start + i * step` in the input.
  IndexRange steps_inside(int64_t start, int64_t step, int64_t count) const {
    const auto steps_below = [&](int64_t limit) -> int64_t {
      if (start >= limit) return 0;
      if (start + (count - 1) * step < limit) return count;
      return step == 1 ? limit - start : (limit - start - 1) / step + 1;
    };
    return {steps_below(0), steps_below(input)};
  }
};

/// Depth, height and width. A sequence or an image has default axes in front.
using WindowAxes = std::array<WindowAxis, kMaxSpatialDims>;

/// The argument `name` with one value for each spatial dimension; a single one stands for all.
/// Throws unless each is at least `lowest` and fits in 32 bits.
OPSMITH_API Dims spatial_setting(const char* name, IntList values, size_t spatial_dims,
                                 int64_t lowest);

/// `size + count * step`. Throws if that is too large for index arithmetic.
OPSMITH_API int64_t checked_length(int64_t size, int64_t count, int64_t step);

/// Whether a batch of images or volumes has its strides in channels-last order, with or without
/// gaps. Where sizes of 1 leave that open, the answer is PyTorch's.
OPSMITH_API bool has_channels_last_order(const Tensor& tensor);

/// A view with the dimensions [batch, channels, depth, height, width], of which `tensor` has the
/// channels, the last `spatial_dims` and perhaps the batch.
OPSMITH_API Tensor as_volumes(const Tensor& tensor, size_t spatial_dims);

}  // namespace opsmith::inline kernel_detail
