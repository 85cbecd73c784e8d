// grid_sampler and its gradients, with a thread for each point, which takes all the channels. The
// input's gradient lists what each point adds to each pixel, and leaves the totals to the scatter.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/grid_geometry.h>
#include <opsmith/kernels/cuda/copy/copy.h>
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/floats.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 128;

/// Positions are float64, which counts the pixels of any image.
struct Position {
  double value;
  double slope;  // by the grid's coordinate
};

/// NaN goes to `low`.
__device__ Position clamped(Position at, double low, double high) {
  if (at.value > low && at.value < high) return at;
  return {at.value > low ? high : low, 0};
}

__device__ Position brought_inside(Position at, const GridAxis& axis, GridPadding padding) {
  if (padding == GridPadding::Reflection) {
    // The signed distance to the nearest image of the first mirror.
    const double mirror = axis.centre - axis.scale;
    const double period = 4 * axis.scale;
    const double distance = at.value - mirror;
    const double rest = fma(-rint(distance / period), period, distance);
    at = {mirror + fabs(rest), copysign(at.slope, rest)};
  }
  return clamped(at, 0, static_cast<double>(axis.size - 1));
}

/// The taps of a point along one axis.
template <class T>
struct AxisTaps {
  __device__ void locate(const GridGeometry& geometry, const GridAxis& axis, double coordinate) {
    const GridPadding padding = geometry.padding;
    const bool is_cubic = geometry.interpolation == GridInterpolation::Cubic;
    Position at{fma(coordinate, axis.scale, axis.centre), axis.scale};
    if (!is_cubic && padding != GridPadding::Zeros) {
      at = brought_inside(at, axis, padding);
    } else if (padding != GridPadding::Reflection) {
      at = clamped(at, -3, static_cast<double>(axis.size) + 2);  // where the last tap has left
    } else if (!(fabs(at.value) < INFINITY)) {
      at = {0, 0};
    }
    const double first = geometry.taps == 1 ? rint(at.value) : floor(at.value);
#pragma unroll 1
    for (int tap = 0; tap < geometry.taps; ++tap) {
      double index = first + (is_cubic ? tap - 1 : tap);
      if (is_cubic && padding != GridPadding::Zeros) {
        index = brought_inside({index, 0}, axis, padding).value;
      }
      const bool is_inside = index >= 0 && index < static_cast<double>(axis.size);
      offsets[tap] = is_inside ? static_cast<int64_t>(index) * axis.stride : -1;
      // The later taps are the earlier ones seen from the other side.
      const bool is_behind = 2 * tap >= geometry.taps;
      const double fraction = at.value - first;
      const Position weight = weigh(geometry, tap, is_behind ? 1 - fraction : fraction);
      weights[tap] = static_cast<T>(weight.value);
      slopes[tap] = static_cast<T>(weight.slope * (is_behind ? -at.slope : at.slope));
    }
  }

  static __device__ Position weigh(const GridGeometry& geometry, int tap, double t) {
    constexpr double kA = kCubicSharpness;
    if (geometry.interpolation == GridInterpolation::Nearest) return {1, 0};
    if (geometry.interpolation == GridInterpolation::Linear) return {1 - t, -1};
    if (tap == 0 || tap == 3) return {kA * t * (t - 1) * (t - 1), kA * (3 * t - 1) * (t - 1)};
    return {((kA + 2) * t - (kA + 3)) * t * t + 1, (3 * (kA + 2) * t - 2 * (kA + 3)) * t};
  }

  int64_t offsets[GridGeometry::kMaxTaps];  // -1 for the zeros
  T weights[GridGeometry::kMaxTaps];
  T slopes[GridGeometry::kMaxTaps];
};

/// Where the elements of a packed batch are.
struct Layout {
  explicit Layout(const Tensor& tensor)
      : image_stride(tensor.numel() / tensor.size(0)),
        channel_stride(tensor.is_contiguous() ? image_stride / tensor.size(1) : 1),
        pixel_stride(tensor.is_contiguous() ? 1 : tensor.size(1)) {}

  __device__ int64_t operator()(int64_t image, int64_t channel, int64_t pixel) const {
    return image * image_stride + channel * channel_stride + pixel * pixel_stride;
  }

  int64_t image_stride;
  int64_t channel_stride;
  int64_t pixel_stride;
};

struct Sampling {
  GridGeometry geometry;
  DType dtype;
  const void* grid;
  Layout of_input;
  Layout of_samples;  // and of their gradient
};

template <class T>
class Point {
 public:
  static constexpr int kNoSlope = -1;

  struct Corner {
    int64_t pixel;  // -1 for the zeros
    T weight;
  };

  __device__ Point(const Sampling& sampling, int64_t number)
      : image(number / sampling.geometry.points),
        place(number - image * sampling.geometry.points),
        sampling_(sampling) {
    const GridGeometry& geometry = sampling.geometry;
#pragma unroll 1
    for (int axis = 0; axis < geometry.dims; ++axis) {
      axes_[axis].locate(
          geometry, geometry.axes[axis],
          load_float<T>(sampling.grid, sampling.dtype, number * geometry.dims + axis));
    }
  }

  /// With an axis, the weight is the derivative along it.
  __device__ Corner corner(int number, int slope_axis = kNoSlope) const {
    const int taps = sampling_.geometry.taps;  // 1, 2 or 4, which take 0, 1 or 2 bits
    Corner result{0, 1};
#pragma unroll 1
    for (int axis = 0; axis < sampling_.geometry.dims; ++axis, number >>= taps / 2) {
      const int tap = number & (taps - 1);
      if (axes_[axis].offsets[tap] < 0) return {-1, 0};
      result.pixel += axes_[axis].offsets[tap];
      result.weight *= axis == slope_axis ? axes_[axis].slopes[tap] : axes_[axis].weights[tap];
    }
    return result;
  }

  __device__ T sample(const void* input, int64_t channel, int slope_axis = kNoSlope) const {
    T sum = 0;
#pragma unroll 1
    for (int number = 0; number < sampling_.geometry.corners; ++number) {
      const auto [pixel, weight] = corner(number, slope_axis);
      if (pixel < 0) continue;
      sum +=
          weight * load_float<T>(input, sampling_.dtype, sampling_.of_input(image, channel, pixel));
    }
    return sum;
  }

  __device__ int64_t sample_index(int64_t channel) const {
    return sampling_.of_samples(image, channel, place);
  }

  int64_t image;
  int64_t place;

 private:
  const Sampling& sampling_;
  AxisTaps<T> axes_[kMaxSpatialDims];
};

template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    sample_kernel(const __grid_constant__ Sampling sampling, int64_t count, void* out,
                  const void* input) {
  for (int64_t number = thread_in_grid(); number < count; number += threads_in_grid()) {
    const Point<T> point(sampling, number);
    for (int64_t channel = 0; channel < sampling.geometry.channels; ++channel) {
      store_float(out, sampling.dtype, point.sample_index(channel), point.sample(input, channel));
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    slope_kernel(const __grid_constant__ Sampling sampling, int64_t count, void* out,
                 const void* grad, const void* input) {
  const int dims = sampling.geometry.dims;
  for (int64_t number = thread_in_grid(); number < count; number += threads_in_grid()) {
    const Point<T> point(sampling, number);
    for (int axis = 0; axis < dims; ++axis) {
      double total = 0;
      for (int64_t channel = 0; channel < sampling.geometry.channels; ++channel) {
        total += load_float<T>(grad, sampling.dtype, point.sample_index(channel)) *
                 point.sample(input, channel, axis);
      }
      store_float(out, sampling.dtype, number * dims + axis, static_cast<T>(total));
    }
  }
}

/// For each corner of each point, writes its pixel in the batch and a term for each channel.
/// Corners outside the image give zeros, which are spread over it so that no pixel has a long sum.
template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    term_kernel(const __grid_constant__ Sampling sampling, int64_t count, int64_t* pixels, T* terms,
                const void* grad) {
  const GridGeometry& geometry = sampling.geometry;
  for (int64_t number = thread_in_grid(); number < count; number += threads_in_grid()) {
    const Point<T> point(sampling, number);
    for (int corner = 0; corner < geometry.corners; ++corner) {
      const auto [pixel, weight] = point.corner(corner);
      const int64_t row = number * geometry.corners + corner;
      pixels[row] = point.image * geometry.pixels + (pixel < 0 ? row % geometry.pixels : pixel);
      for (int64_t channel = 0; channel < geometry.channels; ++channel) {
        terms[row * geometry.channels + channel] =
            pixel < 0 ? 0
                      : weight * load_float<T>(grad, sampling.dtype, point.sample_index(channel));
      }
    }
  }
}

Tensor packed_in_any_format(const Tensor& tensor) {
  return tensor.is_contiguous(MemoryFormat::ChannelsLast) ? tensor : packed(tensor);
}

/// `input` and `samples` are packed, and serve only for their layouts.
template <class Kernel, class... Arguments>
void launch_on_points(Kernel kernel, const GridGeometry& geometry, const Tensor& input,
                      const Tensor& grid, const Tensor& samples, Arguments... arguments) {
  const Tensor points = packed(grid);
  const int64_t count = geometry.images * geometry.points;
  launch(kernel, {blocks_for(count, kThreads), kThreads},
         Sampling{geometry, grid.dtype(), points.data(), Layout(input), Layout(samples)}, count,
         arguments...);
}

}  // namespace

void grid_sampler(const Tensor& out, const Tensor& input, const Tensor& grid,
                  int64_t interpolation_mode, int64_t padding_mode, bool align_corners) {
  const GridGeometry geometry(input.sizes(), grid.sizes(), interpolation_mode, padding_mode,
                              align_corners);
  const Tensor images = packed_in_any_format(input);
  visit_computed(out.dtype(), [&]<class T>(std::type_identity<T>) {
    launch_on_points(sample_kernel<T>, geometry, images, grid, out, out.mutable_data(),
                     images.data());
  });
}

void grid_sampler_grid_backward(const Tensor& out, const Tensor& grad, const Tensor& input,
                                const Tensor& grid, int64_t interpolation_mode,
                                int64_t padding_mode, bool align_corners) {
  const GridGeometry geometry(input.sizes(), grid.sizes(), interpolation_mode, padding_mode,
                              align_corners);
  if (grad.numel() == 0 || geometry.interpolation == GridInterpolation::Nearest) {
    return fill(out, 0);
  }
  const Tensor images = packed_in_any_format(input);
  const Tensor grads = packed_in_any_format(grad);
  visit_computed(out.dtype(), [&]<class T>(std::type_identity<T>) {
    launch_on_points(slope_kernel<T>, geometry, images, grid, grads, out.mutable_data(),
                     grads.data(), images.data());
  });
}

void grid_sampler_input_backward(const Tensor& out, const Tensor& grad, IntList size,
                                 const Tensor& grid, int64_t interpolation_mode,
                                 int64_t padding_mode, bool align_corners) {
  if (grad.numel() == 0) return fill(out, 0);
  const GridGeometry geometry(size, grid.sizes(), interpolation_mode, padding_mode, align_corners);
  const Tensor grads = packed_in_any_format(grad);
  const int64_t rows = checked_numel({geometry.images, geometry.points, geometry.corners});
  const DType dtype = promote_types(out.dtype(), DType::Float32);
  const Tensor pixels = allocate({rows}, DType::Int64, out.device());
  const Tensor terms = allocate({rows, geometry.channels}, dtype, out.device());
  const Tensor totals =
      allocate({geometry.images * geometry.pixels, geometry.channels}, dtype, out.device());
  visit_computed(dtype, [&]<class T>(std::type_identity<T>) {
    launch_on_points(term_kernel<T>, geometry, out, grid, grads, pixels.mutable_data<int64_t>(),
                     terms.mutable_data<T>(), grads.data());
  });
  fill(totals, 0);
  cuda::scatter(totals, totals, 0, make_view(pixels, terms.sizes(), {1, 0}), terms, "sum", true);
  copy_on_device(out, make_view(totals, size, dense_strides(size, MemoryFormat::ChannelsLast)));
}

}  // namespace opsmith::cuda
