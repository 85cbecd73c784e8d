#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/common/resample_geometry.h>

#include <algorithm>

namespace opsmith::inline kernel_detail {
namespace {

/// Sums of a few such lengths still fit in 64 bits, and float64 counts their elements exactly.
constexpr int64_t kLongest = int64_t{1} << 52;

Resampling padding_named(std::string_view mode) {
  if (mode == "constant") return Resampling::Constant;
  if (mode == "reflect") return Resampling::Reflect;
  if (mode == "replicate") return Resampling::Replicate;
  if (mode == "circular") return Resampling::Circular;
  if (mode == "symmetric") return Resampling::Symmetric;
  throw ValueError("mode must be constant, reflect, replicate, circular or symmetric, but is '",
                   mode, "'");
}

/// `kept` elements of the `size` are left once the negative pads have cut theirs off.
int64_t widest_margin(Resampling kind, int64_t size, int64_t kept) {
  if (kind == Resampling::Reflect) return std::max<int64_t>(size - 1, 0);
  if (kind == Resampling::Symmetric) return size;
  if (kind == Resampling::Circular) return kept;
  return kind == Resampling::Replicate && size == 0 ? 0 : kLongest;
}

ResampleAxis unchanged(int64_t size) { return {.input = size, .output = size}; }

}  // namespace

ResampleGeometry::ResampleGeometry(IntList input) {
  checked_numel(input);
  axes_.reserve(input.size());
  for (const int64_t size : input) {
    axes_.push_back(unchanged(size));
  }
}

ResampleGeometry ResampleGeometry::padding(IntList input, IntList pad, std::string_view mode) {
  const Resampling kind = padding_named(mode);
  if (pad.size() % 2 != 0 || pad.size() > 2 * input.size()) {
    throw ValueError("pad must have a pair of values for each of at most ", input.size(),
                     " dimensions of self ", input, ", but is ", pad);
  }
  ResampleGeometry geometry(input);
  for (size_t pair = 0; pair < pad.size() / 2; ++pair) {
    const size_t dim = input.size() - 1 - pair;
    const int64_t size = input[dim];
    const int64_t before = pad[2 * pair];
    const int64_t after = pad[2 * pair + 1];
    if (std::max({size, before, after}) > kLongest || std::min(before, after) < -kLongest) {
      throw ValueError("pad and the sizes that it changes must be within 2^52, but are ", pad,
                       " and ", input);
    }
    // As in PyTorch, these two cut first, and the others cut the padded tensor.
    const bool cuts_first = kind == Resampling::Constant || kind == Resampling::Circular;
    const int64_t kept = size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    if ((cuts_first ? kept : size + before + after) < 0) {
      throw ValueError("pad ", pad, " cuts off more than the ", size, " elements of dimension ",
                       dim, " of self ", input);
    }
    if (const int64_t widest = widest_margin(kind, size, kept); std::max(before, after) > widest) {
      throw ValueError("pad must be at most ", widest, " for dimension ", dim, " of self ", input,
                       " in mode ", mode, ", but is ", pad);
    }
    geometry.axes_[dim] = {.input = size,
                           .output = size + before + after,
                           .kind = kind,
                           .before = before,
                           .start = static_cast<double>(-before)};
  }
  return geometry;
}

ResampleGeometry ResampleGeometry::upsampling(IntList input, IntList output_size, FloatList scales,
                                              bool is_linear, bool align_corners) {
  if (input.size() != output_size.size() + 2) {
    throw ValueError("output_size must have a value for all but the first 2 of the sizes ", input,
                     ", but is ", output_size);
  }
  ResampleGeometry geometry(input);
  for (size_t dim = 0; dim < output_size.size(); ++dim) {
    const int64_t from = input[2 + dim];
    const int64_t to = output_size[dim];
    if (std::min(from, to) < 1 || std::max(from, to) > kLongest) {
      throw ValueError("the spatial sizes of the input and the result must be from 1 to 2^52, ",
                       "but are ", input.drop_first(2), " and ", output_size);
    }
    if (is_linear && from == to) continue;  // whatever the scale, as in PyTorch

    double step = static_cast<double>(from) / static_cast<double>(to);
    if (align_corners) {
      step = to > 1 ? static_cast<double>(from - 1) / static_cast<double>(to - 1) : 0;
    } else if (dim < scales.size() && scales[dim] > 0) {
      step = std::min(1 / scales[dim], static_cast<double>(kLongest));
    }
    geometry.axes_[2 + dim] = {.input = from,
                               .output = to,
                               .kind = is_linear ? Resampling::Linear : Resampling::Nearest,
                               .start = is_linear && !align_corners ? (step - 1) / 2 : 0,
                               .step = step};
  }
  return geometry;
}

ResampleGeometry ResampleGeometry::transposed() const {
  ResampleGeometry result = *this;
  for (ResampleAxis& axis : result.axes_) {
    if (axis.kind == Resampling::Constant) {
      // Cutting off and padding with zeros are each other's transpose.
      axis = {
          .input = axis.output, .output = axis.input, .before = -axis.before, .start = -axis.start};
    } else {
      axis.is_transposed = true;
    }
  }
  return result;
}

Dims ResampleGeometry::result_sizes() const {
  Dims sizes;
  for (const ResampleAxis& axis : axes_) {
    sizes.push_back(axis.written_length());
  }
  return sizes;
}

bool ResampleGeometry::only_picks() const {
  return std::ranges::all_of(axes_, [](const ResampleAxis& axis) {
    return axis.is_identity() || (axis.kind != Resampling::Linear && !axis.is_transposed);
  });
}

std::vector<ResampleAxis> ResampleGeometry::in_memory_order(const Tensor& out) const {
  std::vector<ResampleAxis> ordered = axes_;
  if (!out.is_contiguous()) std::rotate(ordered.begin() + 1, ordered.begin() + 2, ordered.end());
  std::vector<ResampleAxis> merged;
  merged.reserve(ordered.size());
  for (const ResampleAxis& axis : ordered) {
    if (!axis.is_identity()) {
      merged.push_back(axis);
    } else if (!merged.empty() && merged.back().is_identity()) {
      merged.back() = unchanged(merged.back().input * axis.input);
    } else {
      merged.push_back(unchanged(axis.input));
    }
  }
  if (merged.empty()) merged.push_back(unchanged(1));
  return merged;
}

BlockViews::BlockViews(const Tensor& deep_images, const Tensor& wide_images, int64_t factor) {
  const int64_t image = checked_numel(deep_images.sizes().last(3));
  const Dims sizes{deep_images.numel() / image, wide_images.size(-3),
                   deep_images.size(-2),        factor,
                   deep_images.size(-1),        factor};
  // The stride of a dimension of size 1 may be anything, so they are worked out afresh.
  const auto image_strides = [](const Tensor& images) {
    const auto format =
        images.is_contiguous() ? MemoryFormat::Contiguous : MemoryFormat::ChannelsLast;
    return Dims(IntList(dense_strides(images.sizes(), format)).last(3));
  };
  const Dims in_deep = image_strides(deep_images);
  const Dims in_wide = image_strides(wide_images);
  deep = make_view(deep_images, sizes,
                   {image, factor * factor * in_deep[0], in_deep[1], factor * in_deep[0],
                    in_deep[2], in_deep[0]});
  wide = make_view(
      wide_images, sizes,
      {image, in_wide[0], factor * in_wide[1], in_wide[1], factor * in_wide[2], in_wide[2]});
}

}  // namespace opsmith::inline kernel_detail
