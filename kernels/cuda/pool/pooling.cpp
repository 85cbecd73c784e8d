// The pooling ops: the choice of method.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cuda/pool/pooling.h>

#include <cstdlib>
#include <utility>

namespace opsmith::cuda {
namespace {

/// As on the CPU, longer sums are taken in float64.
constexpr int64_t kMostSmallTaps = 256;

/// In planar images, a thread for each window coalesces only along a row of windows. Where that row
/// is short and the windows are not, as in global pooling, threads do better to share a window.
constexpr int64_t kFewestWindowsInRow = 4;
constexpr int64_t kFewestSharedTaps = 32;

bool has_small_windows(const Pooling& pooling) {
  const DType dtype = pooling.input.dtype();
  const bool is_better_shared = !pooling.is_channels_last &&
                                pooling.taps_in_plane() >= kFewestSharedTaps &&
                                pooling.out.size(kWidth) < kFewestWindowsInRow;
  return is_floating(dtype) && dtype != DType::Float64 && pooling.taps() <= kMostSmallTaps &&
         !is_better_shared && has_32_bit_planes(pooling);
}

bool has_evenly_spaced_planes(const Tensor& volumes) {
  return volumes.size(kChannels) == 1 ||
         volumes.stride(kBatch) == volumes.size(kChannels) * volumes.stride(kChannels);
}

/// The batch as one image with all of its channels.
Tensor as_one_image(const Tensor& volumes) {
  Dims sizes = volumes.sizes();
  Dims strides = volumes.strides();
  if (sizes[kChannels] == 1) strides[kChannels] = strides[kBatch];
  sizes[kChannels] *= std::exchange(sizes[kBatch], 1);
  return make_view(volumes, sizes, strides);
}

}  // namespace

void pool(const Tensor& out, const Tensor& self, const PoolGeometry& geometry, PoolOp op) {
  const Tensor input = as_volumes(self, geometry.spatial_dims());
  const VolumeDim along = input.size(kWidth) > 1 ? kWidth : kHeight;
  const bool is_channels_last = input.size(kChannels) > 1 &&
                                std::abs(input.stride(kChannels)) <= std::abs(input.stride(along));
  Pooling pooling{as_volumes(out, geometry.spatial_dims()), input, geometry, op, is_channels_last};
  if (!has_small_windows(pooling)) return pool_large_windows(pooling);

  // A thread takes several channels, which one image may not have.
  if (input.size(kChannels) % kSpreadChannels != 0 && has_evenly_spaced_planes(input) &&
      has_evenly_spaced_planes(pooling.out)) {
    pooling.input = as_one_image(input);
    pooling.out = as_one_image(pooling.out);
  }
  pool_small_windows(pooling);
}

bool has_32_bit_planes(const Pooling& pooling) {
  constexpr int64_t kMost = INT32_MAX / 4;  // so that a sum of a few still fits
  const auto fits = [&](VolumeDim dim) {
    const WindowAxis& axis = pooling.axis(dim);
    const int64_t largest_product =
        pooling.geometry.is_adaptive() ? axis.input * axis.output : axis.kernel * axis.dilation;
    return std::max({axis.input, axis.stride, largest_product}) <= kMost &&
           std::abs(pooling.input.stride(dim)) <= kMost / axis.input;
  };
  return pooling.out.numel() < INT32_MAX && fits(kDepth) && fits(kHeight) && fits(kWidth);
}

void max_pool(const Tensor& out, const Tensor& self, int64_t spatial_dims, IntList kernel_size,
              IntList stride, IntList padding, IntList dilation, bool ceil_mode) {
  const PoolGeometry geometry(self.sizes(), spatial_dims,
                              {kernel_size, stride, padding, dilation, ceil_mode});
  pool(out, self, geometry, {Fold::Maximum});
}

void avg_pool(const Tensor& out, const Tensor& self, int64_t spatial_dims, IntList kernel_size,
              IntList stride, IntList padding, IntList dilation, bool ceil_mode,
              bool count_include_pad, std::optional<int64_t> divisor_override) {
  const PoolGeometry geometry(self.sizes(), spatial_dims,
                              {kernel_size, stride, padding, dilation, ceil_mode});
  pool(out, self, geometry, {Fold::Mean, divisor_override.value_or(0), count_include_pad});
}

void avg_pool(const Tensor& out, const Tensor& self, int64_t spatial_dims, IntList kernel_size,
              IntList stride, IntList padding, IntList dilation, bool ceil_mode,
              bool count_include_pad) {
  avg_pool(out, self, spatial_dims, kernel_size, stride, padding, dilation, ceil_mode,
           count_include_pad, std::nullopt);
}

void adaptive_avg_pool(const Tensor& out, int64_t spatial_dims, const Tensor& self,
                       IntList output_size) {
  pool(out, self, PoolGeometry::adaptive(self.sizes(), spatial_dims, output_size), {Fold::Mean});
}

}  // namespace opsmith::cuda
