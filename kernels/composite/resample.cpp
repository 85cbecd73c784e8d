// Upsampling by factors, and trading channels for pixels.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/window_geometry.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {
namespace {

Dims scaled_sizes(IntList sizes, FloatList scale_factors) {
  if (scale_factors.size() != sizes.size()) {
    throw ValueError("scale_factors must have ", sizes.size(), " values, but has ",
                     scale_factors.size());
  }
  Dims scaled;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const double size = static_cast<double>(sizes[dim]) * scale_factors[dim];
    if (!(size >= 1 && size < 0x1p63)) {
      throw ValueError("scale_factors must give sizes from 1 to 2^63, but scales ", sizes[dim],
                       " by ", scale_factors[dim]);
    }
    scaled.push_back(static_cast<int64_t>(size));
  }
  return scaled;
}

/// The area of a block of pixels.
int64_t check_shuffle(const Tensor& self, const char* factor_name, int64_t factor) {
  infer::check_min_rank("self", self, 3);
  if (factor < 1 || factor > INT32_MAX) {
    throw ValueError(factor_name, " must be at least 1 and below 2^31, but is ", factor);
  }
  return factor * factor;
}

/// Uninitialised images of these sizes, with the batch, dtype and format of `self`.
Tensor allocate_images(const Tensor& self, IntList image) {
  Dims sizes = self.sizes().drop_last(3);
  sizes.append(image);
  checked_numel(sizes);
  const bool is_channels_last = self.dim() == 4 && has_channels_last_order(self);
  const auto format = is_channels_last ? MemoryFormat::ChannelsLast : MemoryFormat::Contiguous;
  return allocate(sizes, self.dtype(), self.device(), dense_strides(sizes, format));
}

/// Both as [batch, channel, row, row in the block, column, column in the block].
struct BlockViews {
  BlockViews(const Tensor& deep_images, const Tensor& wide_images, int64_t factor) {
    const IntList image = deep_images.sizes().last(3);
    const int64_t channels = wide_images.size(-3);
    deep = opsmith::permute(
        opsmith::reshape(deep_images, {-1, channels, factor, factor, image[1], image[2]}),
        {0, 1, 4, 2, 5, 3});
    wide = opsmith::reshape(wide_images, deep.sizes());
  }

  Tensor deep;
  Tensor wide;
};

}  // namespace

Tensor upsample(int64_t spatial_dims, const Tensor& input, std::optional<IntList> output_size,
                std::optional<FloatList> scale_factors, bool is_linear, bool align_corners) {
  infer::check_rank("input", input, spatial_dims + 2);
  if (output_size.has_value() == scale_factors.has_value()) {
    throw ValueError("exactly one of output_size and scale_factors must be given, but ",
                     output_size ? "both are" : "both are None");
  }
  const Dims sizes =
      output_size ? Dims(*output_size) : scaled_sizes(input.sizes().drop_first(2), *scale_factors);
  return opsmith::_upsample(input, sizes, scale_factors.value_or(FloatList()), is_linear,
                            align_corners);
}

Tensor pixel_shuffle(const Tensor& self, int64_t upscale_factor) {
  const int64_t area = check_shuffle(self, "upscale_factor", upscale_factor);
  if (self.size(-3) % area != 0) {
    throw ValueError("self must have a multiple of ", area, " channels for upscale_factor ",
                     upscale_factor, ", but has sizes ", self.sizes());
  }
  Tensor result =
      allocate_images(self, {self.size(-3) / area, checked_numel({self.size(-2), upscale_factor}),
                             checked_numel({self.size(-1), upscale_factor})});
  if (result.numel() == 0) return result;
  const BlockViews views(self, result, upscale_factor);
  views.wide.copy_(views.deep);
  return result;
}

Tensor pixel_unshuffle(const Tensor& self, int64_t downscale_factor) {
  const int64_t area = check_shuffle(self, "downscale_factor", downscale_factor);
  if (self.size(-2) % downscale_factor != 0 || self.size(-1) % downscale_factor != 0) {
    throw ValueError("downscale_factor must divide the height and width of self ", self.sizes(),
                     ", but is ", downscale_factor);
  }
  Tensor result =
      allocate_images(self, {checked_numel({self.size(-3), area}), self.size(-2) / downscale_factor,
                             self.size(-1) / downscale_factor});
  if (result.numel() == 0) return result;
  const BlockViews views(result, self, downscale_factor);
  views.deep.copy_(views.wide);
  return result;
}

}  // namespace opsmith::any_backend
