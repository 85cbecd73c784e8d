// im2col and col2im, with a thread for each result. A pixel collects from the windows that hold it.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/patch_geometry.h>
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/floats.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/device/offsets.cuh>
#include <opsmith/kernels/cuda/resample/move.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 256;

template <class Index>
struct Axis {
  explicit Axis(const WindowAxis& axis)
      : input(static_cast<Index>(axis.input)),
        output(static_cast<Index>(axis.output)),
        kernel(static_cast<Index>(axis.kernel)),
        stride(static_cast<Index>(axis.stride)),
        padding(axis.padding),
        dilation(axis.dilation) {}

  /// What a tap of a window reads, or -1 for the padding.
  __device__ int64_t element_at(int64_t window, int64_t tap) const {
    const int64_t index = window * stride.divisor() - padding + tap * dilation;
    return index >= 0 && index < input.divisor() ? index : -1;
  }

  /// The window in which a tap reads an element, or -1.
  __device__ int64_t window_at(int64_t element, int64_t tap) const {
    const int64_t start = element + padding - tap * dilation;
    if (start < 0) return -1;
    const auto [window, rest] = stride.divide(static_cast<Index>(start));
    return rest == 0 && window < output.divisor() ? window : -1;
  }

  Divider<Index> input;
  Divider<Index> output;
  Divider<Index> kernel;
  Divider<Index> stride;
  int64_t padding;
  int64_t dilation;
};

template <class Index>
__global__ void __launch_bounds__(kThreads)
    im2col_kernel(void* out, const void* images, int element_bytes, Axis<Index> height,
                  Axis<Index> width, int64_t count) {
  for (int64_t element = thread_in_grid(); element < count; element += threads_in_grid()) {
    const auto [window_row, window_x] = width.output.divide(static_cast<Index>(element));
    const auto [tap, window_y] = height.output.divide(window_row);
    const auto [tap_row, tap_x] = width.kernel.divide(tap);
    const auto [plane, tap_y] = height.kernel.divide(tap_row);
    const int64_t y = height.element_at(window_y, tap_y);
    const int64_t x = width.element_at(window_x, tap_x);
    const int64_t row = int64_t{plane} * height.input.divisor() + y;
    const int64_t source = y < 0 || x < 0 ? -1 : row * width.input.divisor() + x;
    move_or_fill(out, element, images, source, element_bytes, 0);
  }
}

template <class T, class Index>
__global__ void __launch_bounds__(kThreads, 2)
    col2im_kernel(void* out, const void* columns, DType dtype, Axis<Index> height,
                  Axis<Index> width, int64_t count) {
  for (int64_t element = thread_in_grid(); element < count; element += threads_in_grid()) {
    const auto [row, x] = width.input.divide(static_cast<Index>(element));
    const auto [plane, y] = height.input.divide(row);
    double total = 0;
    for (int64_t tap_y = 0; tap_y < height.kernel.divisor(); ++tap_y) {
      const int64_t window_y = height.window_at(y, tap_y);
      if (window_y < 0) continue;
      const int64_t tap_row = int64_t{plane} * height.kernel.divisor() + tap_y;
#pragma unroll 1
      for (int64_t tap_x = 0; tap_x < width.kernel.divisor(); ++tap_x) {
        const int64_t window_x = width.window_at(x, tap_x);
        if (window_x < 0) continue;
        const int64_t tap = tap_row * width.kernel.divisor() + tap_x;
        const int64_t window_row = tap * height.output.divisor() + window_y;
        total += load_float<T>(columns, dtype, window_row * width.output.divisor() + window_x);
      }
    }
    store_float(out, dtype, element, static_cast<T>(total));
  }
}

/// Visits int32_t if that can count the results, and the elements of a padded axis.
template <class Visitor>
void visit_patch_index(const Tensor& out, const PatchGeometry& geometry, Visitor&& visitor) {
  const auto& [height, width] = geometry;
  const int64_t most =
      std::max({out.numel(), height.input + 2 * height.padding, width.input + 2 * width.padding});
  if (most <= INT32_MAX) return visitor(std::type_identity<int32_t>{});
  visitor(std::type_identity<int64_t>{});
}

}  // namespace

void im2col(const Tensor& out, const Tensor& self, IntList kernel_size, IntList dilation,
            IntList padding, IntList stride) {
  if (self.numel() == 0) return fill(out, 0);
  const PatchGeometry geometry(self.sizes().last(2), kernel_size, dilation, padding, stride);
  const Tensor images = packed(self);
  visit_patch_index(out, geometry, [&]<class Index>(std::type_identity<Index>) {
    launch(im2col_kernel<Index>, {blocks_for(out.numel(), kThreads), kThreads}, out.mutable_data(),
           images.data(), static_cast<int>(element_size(out.dtype())), Axis<Index>(geometry.height),
           Axis<Index>(geometry.width), out.numel());
  });
}

void col2im(const Tensor& out, const Tensor& self, IntList kernel_size, IntList dilation,
            IntList padding, IntList stride) {
  const PatchGeometry geometry(out.sizes().last(2), kernel_size, dilation, padding, stride);
  const Tensor columns = packed(self);
  visit_computed(out.dtype(), [&]<class T>(std::type_identity<T>) {
    visit_patch_index(out, geometry, [&]<class Index>(std::type_identity<Index>) {
      launch(col2im_kernel<T, Index>, {blocks_for(out.numel(), kThreads), kThreads},
             out.mutable_data(), columns.data(), out.dtype(), Axis<Index>(geometry.height),
             Axis<Index>(geometry.width), out.numel());
    });
  });
}

}  // namespace opsmith::cuda
