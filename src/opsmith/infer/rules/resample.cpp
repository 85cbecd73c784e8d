// Shape rules of padding, upsampling, pixel shuffles, grid sampling and patches.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/grid_geometry.h>
#include <opsmith/kernels/common/patch_geometry.h>
#include <opsmith/kernels/common/resample_geometry.h>

namespace opsmith::infer {
namespace {

/// A result of the rank and dtype of `model`, which is channels-last if that is.
TensorSpec laid_out_like(const Tensor& model, IntList sizes) {
  TensorSpec result{sizes, model.dtype()};
  if (model.dim() <= 5 && has_channels_last_order(model)) {
    result.strides = dense_strides(sizes, MemoryFormat::ChannelsLast);
  }
  return result;
}

/// The pixels in a block.
int64_t check_shuffle(const Tensor& self, const char* factor_name, int64_t factor) {
  check_min_rank("self", self, 3);
  if (factor < 1 || factor > INT32_MAX) {
    throw ValueError(factor_name, " must be at least 1 and below 2^31, but is ", factor);
  }
  return factor * factor;
}

TensorSpec shuffled(const Tensor& self, IntList image) {
  Dims sizes = self.sizes().drop_last(3);
  sizes.append(image);
  return self.dim() == 4 ? laid_out_like(self, sizes) : TensorSpec{sizes, self.dtype()};
}

Dims sampled_sizes(IntList input, const Tensor& grid, int64_t interpolation_mode,
                   int64_t padding_mode) {
  const GridGeometry geometry(input, grid.sizes(), interpolation_mode, padding_mode, false);
  Dims sizes{geometry.images, geometry.channels};
  sizes.append(grid.sizes().drop_first(1).drop_last(1));
  return sizes;
}

}  // namespace

TensorSpec pad(const Tensor& self, IntList pad, std::string_view mode,
               std::optional<double> value) {
  const auto geometry = ResampleGeometry::padding(self.sizes(), pad, mode);
  if (mode != "constant" && value.value_or(0) != 0) {
    throw ValueError("value must be None or 0 in mode ", mode, ", but is ", *value);
  }
  check_fits("value", value.value_or(0), self.dtype());
  return laid_out_like(self, geometry.result_sizes());
}

TensorSpec pad_backward(const Tensor& grad, IntList size, IntList pad, std::string_view mode) {
  check_sizes("grad", grad, ResampleGeometry::padding(size, pad, mode).result_sizes());
  return laid_out_like(grad, size);
}

TensorSpec upsample(const Tensor& self, IntList output_size, FloatList scales, bool is_linear,
                    bool align_corners) {
  if (is_linear) check_dtype("self", self, kFloatingDTypes);
  const auto geometry =
      ResampleGeometry::upsampling(self.sizes(), output_size, scales, is_linear, align_corners);
  return laid_out_like(self, geometry.result_sizes());
}

TensorSpec upsample_backward(const Tensor& grad, IntList size) {
  check_rank("grad", grad, 3, 5);
  const auto geometry =
      ResampleGeometry::upsampling(size, grad.sizes().drop_first(2), {}, false, false);
  check_sizes("grad", grad, geometry.result_sizes());
  return laid_out_like(grad, size);
}

TensorSpec pixel_shuffle(const Tensor& self, int64_t upscale_factor) {
  const int64_t area = check_shuffle(self, "upscale_factor", upscale_factor);
  if (self.size(-3) % area != 0) {
    throw ValueError("self must have a multiple of ", area, " channels for upscale_factor ",
                     upscale_factor, ", but has sizes ", self.sizes());
  }
  return shuffled(self, {self.size(-3) / area, checked_numel({self.size(-2), upscale_factor}),
                         checked_numel({self.size(-1), upscale_factor})});
}

TensorSpec pixel_unshuffle(const Tensor& self, int64_t downscale_factor) {
  const int64_t area = check_shuffle(self, "downscale_factor", downscale_factor);
  if (self.size(-2) % downscale_factor != 0 || self.size(-1) % downscale_factor != 0) {
    throw ValueError("downscale_factor must divide the height and width of self ", self.sizes(),
                     ", but is ", downscale_factor);
  }
  return shuffled(self, {checked_numel({self.size(-3), area}), self.size(-2) / downscale_factor,
                         self.size(-1) / downscale_factor});
}

TensorSpec grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation_mode,
                        int64_t padding_mode) {
  check_same_dtype("grid", grid, "input", input);
  return laid_out_like(input, sampled_sizes(input.sizes(), grid, interpolation_mode, padding_mode));
}

TensorSpec grid_sampler_input_backward(const Tensor& grad, IntList size, const Tensor& grid,
                                       int64_t interpolation_mode, int64_t padding_mode) {
  check_same_dtype("grid", grid, "grad", grad);
  check_sizes("grad", grad, sampled_sizes(size, grid, interpolation_mode, padding_mode));
  return laid_out_like(grad, size);
}

TensorSpec grid_sampler_grid_backward(const Tensor& grad, const Tensor& input, const Tensor& grid,
                                      int64_t interpolation_mode, int64_t padding_mode) {
  check_same_dtype("grad", grad, "input", input);
  check_sizes("grad", grad, grid_sampler(input, grid, interpolation_mode, padding_mode).sizes);
  return {grid.sizes(), grid.dtype()};
}

TensorSpec im2col(const Tensor& self, IntList kernel_size, IntList dilation, IntList padding,
                  IntList stride) {
  check_rank("self", self, 3, 4);
  const PatchGeometry geometry(self.sizes().last(2), kernel_size, dilation, padding, stride);
  Dims sizes = self.sizes().drop_last(3);
  sizes.append({checked_numel({self.size(-3), geometry.taps()}), geometry.windows()});
  return {sizes, self.dtype()};
}

TensorSpec col2im(const Tensor& self, IntList output_size, IntList kernel_size, IntList dilation,
                  IntList padding, IntList stride) {
  check_rank("self", self, 2, 3);
  const Dims image = spatial_setting("output_size", output_size, 2, 0);
  const PatchGeometry geometry(image, kernel_size, dilation, padding, stride);
  if (self.size(-2) % geometry.taps() != 0 || self.size(-1) != geometry.windows()) {
    throw ValueError("self must have a multiple of ", geometry.taps(), " rows for kernel_size ",
                     kernel_size, " and a column for each of the ", geometry.windows(),
                     " windows of output_size ", image, ", but has sizes ", self.sizes());
  }
  Dims sizes = self.sizes().drop_last(2);
  sizes.push_back(self.size(-2) / geometry.taps());
  sizes.append(image);
  return {sizes, self.dtype()};
}

}  // namespace opsmith::infer
