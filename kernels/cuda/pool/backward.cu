// The gradients of pooling, and the places of maxima. Each input element collects from the windows
// that hold it, so there are no atomics. For a maximum, a first kernel finds what each window
// chose.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cuda/pool/pooling.h>
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/floats.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/device/offsets.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 256;

template <class Index>
struct Range {
  Index begin;
  Index end;
};

template <class Index>
struct Axis {
  Axis(const WindowAxis& axis, bool adapts)
      : input(static_cast<Index>(axis.input)),
        output(static_cast<Index>(axis.output)),
        stride(static_cast<Index>(axis.stride)),
        dilation(static_cast<Index>(axis.dilation)),
        padding(static_cast<Index>(axis.padding)),
        extent(static_cast<Index>((axis.kernel - 1) * axis.dilation + 1)),
        is_adaptive(adapts) {}

  /// From the first tap to past the last, with those in the padding.
  __device__ Range<Index> reach(Index window) const {
    if (is_adaptive) {
      return {output.divide(window * input.divisor()).quotient,
              output.divide((window + 1) * input.divisor() - 1).quotient + 1};
    }
    const Index begin = window * stride.divisor() - padding;
    return {begin, begin + extent};
  }

  /// The windows whose reach holds this element.
  __device__ Range<Index> windows_over(Index element) const {
    if (is_adaptive) {
      return {input.divide(element * output.divisor()).quotient,
              input.divide((element + 1) * output.divisor() - 1).quotient + 1};
    }
    const Index past = element + padding - extent;
    const Index end = stride.divide(element + padding).quotient + 1;
    return {past < 0 ? 0 : stride.divide(past).quotient + 1,
            end < output.divisor() ? end : output.divisor()};
  }

  /// The part of the reach that is at most `margin` outside the input, from a tap on.
  __device__ Range<Index> inside(Index window, Index margin = 0) const {
    Range<Index> range = reach(window);
    if (range.begin < -margin) range.begin += ceil_div(-margin - range.begin, dilation) * dilation;
    if (range.end > input.divisor() + margin) range.end = input.divisor() + margin;
    return range;
  }

  /// How many taps a window's mean divides by, or 0 if none of them is `element`.
  __device__ Index size_if_holds(Index window, Index element, bool counts_padding) const {
    const Range<Index> range = inside(window, counts_padding ? padding : 0);
    if (dilation == 1) return range.end - range.begin;
    return (element - range.begin) % dilation == 0 ? ceil_div(range.end - range.begin, dilation)
                                                   : 0;
  }

  Divider<Index> input;
  Divider<Index> output;
  Divider<Index> stride;
  Index dilation;
  Index padding;
  Index extent;
  bool is_adaptive;
};

/// Every tensor is packed as [volumes, depth, height, width, lanes], where the lanes are 1 or the
/// channels.
template <class Index>
struct Volumes {
  /// That of the input, or that of the windows.
  using Side = Divider<Index> Axis<Index>::*;

  Volumes(const Tensor& model, const PoolGeometry& geometry)
      : depth(geometry.axes()[0], geometry.is_adaptive()),
        height(geometry.axes()[1], geometry.is_adaptive()),
        width(geometry.axes()[2], geometry.is_adaptive()),
        lanes(static_cast<Index>(model.is_contiguous() ? 1 : model.size(1))),
        dtype(model.dtype()) {}

  struct Place {
    Index volume;
    Index z;
    Index y;
    Index x;
    Index lane;
  };

  template <Side kSide>
  __device__ Place place_of(Index index) const {
    const auto [pixel, lane] = lanes.divide(index);
    const auto [row, x] = (width.*kSide).divide(pixel);
    const auto [plane, y] = (height.*kSide).divide(row);
    const auto [volume, z] = (depth.*kSide).divide(plane);
    return {volume, z, y, x, lane};
  }

  /// Its number within its volume.
  template <Side kSide>
  __device__ Index pixel_of(const Place& at) const {
    return (at.z * (height.*kSide).divisor() + at.y) * (width.*kSide).divisor() + at.x;
  }

  template <Side kSide>
  __device__ Index index_of(Place at) const {
    at.z += at.volume * (depth.*kSide).divisor();
    return pixel_of<kSide>(at) * lanes.divisor() + at.lane;
  }

  Axis<Index> depth;
  Axis<Index> height;
  Axis<Index> width;
  Divider<Index> lanes;
  DType dtype;
};

template <class T, class Index>
__global__ void __launch_bounds__(kThreads, 2)
    choose_kernel(Index* chosen, const void* input, Volumes<Index> volumes, int64_t count) {
  constexpr auto kInput = &Axis<Index>::input;
  for (int64_t window = thread_in_grid(); window < count; window += threads_in_grid()) {
    auto at = volumes.template place_of<&Axis<Index>::output>(static_cast<Index>(window));
    const Range<Index> planes = volumes.depth.inside(at.z);
    const Range<Index> rows = volumes.height.inside(at.y);
    const Range<Index> columns = volumes.width.inside(at.x);
    Index best = -1;
    T largest = 0;
    for (at.z = planes.begin; at.z < planes.end; at.z += volumes.depth.dilation) {
      for (at.y = rows.begin; at.y < rows.end; at.y += volumes.height.dilation) {
        for (at.x = columns.begin; at.x < columns.end; at.x += volumes.width.dilation) {
          const T value = load_as<T>(input, volumes.dtype, volumes.template index_of<kInput>(at));
          if (best < 0 || value > largest || value != value) {
            best = volumes.template pixel_of<kInput>(at);
            largest = value;
          }
        }
      }
    }
    chosen[window] = best;
  }
}

/// Without `chosen`, the windows are means.
template <class T, class Index>
__global__ void __launch_bounds__(kThreads, 2)
    collect_kernel(void* out, const void* grad, const Index* chosen, Volumes<Index> volumes,
                   PoolOp op, int64_t count) {
  constexpr auto kInput = &Axis<Index>::input;
  for (int64_t element = thread_in_grid(); element < count; element += threads_in_grid()) {
    const auto own = volumes.template place_of<kInput>(static_cast<Index>(element));
    const Index pixel = volumes.template pixel_of<kInput>(own);
    const Range<Index> planes = volumes.depth.windows_over(own.z);
    const Range<Index> rows = volumes.height.windows_over(own.y);
    const Range<Index> columns = volumes.width.windows_over(own.x);
    const auto size = [&](const Axis<Index>& axis, Index window, Index place) {
      return static_cast<T>(axis.size_if_holds(window, place, op.counts_padding));
    };
    T total = 0;
    auto at = own;
    for (at.z = planes.begin; at.z < planes.end; ++at.z) {
      for (at.y = rows.begin; at.y < rows.end; ++at.y) {
        for (at.x = columns.begin; at.x < columns.end; ++at.x) {
          const Index window = volumes.template index_of<&Axis<Index>::output>(at);
          if (chosen == nullptr) {
            const T taps = size(volumes.depth, at.z, own.z) * size(volumes.height, at.y, own.y) *
                           size(volumes.width, at.x, own.x);
            if (taps == 0) continue;
            total += load_float<T>(grad, volumes.dtype, window) /
                     (op.divisor != 0 ? static_cast<T>(op.divisor) : taps);
          } else if (chosen[window] == pixel) {
            total += load_float<T>(grad, volumes.dtype, window);
          }
        }
      }
    }
    store_float(out, volumes.dtype, element, total);
  }
}

bool fits_in_32_bits(const Tensor& out, const Tensor& grad, const PoolGeometry& geometry) {
  constexpr int64_t kMost = INT32_MAX / 4;  // so that a sum of a few still fits
  const auto fits = [&](const WindowAxis& axis) {
    return std::max({axis.stride, axis.kernel * axis.dilation,
                     geometry.is_adaptive() ? axis.input * axis.output : 0}) <= kMost;
  };
  return std::max(out.numel(), grad.numel()) <= kMost && std::ranges::all_of(geometry.axes(), fits);
}

template <class T, class Index>
void launch_kernels(const Tensor& out, const Tensor& grad, OptionalTensor input,
                    const PoolGeometry& geometry, PoolOp op) {
  const Volumes<Index> volumes(out, geometry);
  Tensor chosen;
  if (input) {
    chosen = allocate({grad.numel()}, dtype_of<Index>, out.device());
    launch(choose_kernel<T, Index>, {blocks_for(grad.numel(), kThreads), kThreads},
           chosen.mutable_data<Index>(), input->data(), volumes, grad.numel());
  }
  launch(collect_kernel<T, Index>, {blocks_for(out.numel(), kThreads), kThreads},
         out.mutable_data(), grad.data(), input ? chosen.data<Index>() : nullptr, volumes, op,
         out.numel());
}

void spread(const Tensor& out, const Tensor& grad, OptionalTensor input,
            const PoolGeometry& geometry, PoolOp op) {
  if (grad.numel() == 0) return fill(out, 0);
  const Tensor grads = packed_like(out, grad);
  const Tensor inputs = input ? packed_like(out, *input) : Tensor();
  visit_computed(out.dtype(), [&]<class T>(std::type_identity<T>) {
    if (fits_in_32_bits(out, grad, geometry)) {
      return launch_kernels<T, int32_t>(out, grads, inputs, geometry, op);
    }
    launch_kernels<T, int64_t>(out, grads, inputs, geometry, op);
  });
}

}  // namespace

void max_pool2d_with_indices(const Tensor& values, const Tensor& indices, const Tensor& self,
                             IntList kernel_size, IntList stride, IntList padding, IntList dilation,
                             bool ceil_mode) {
  const PoolGeometry geometry(self.sizes(), 2, {kernel_size, stride, padding, dilation, ceil_mode});
  pool(values, self, geometry, {Fold::Maximum});
  const Tensor input = packed_like(values, self);
  auto kernel = choose_kernel<int64_t, int64_t>;
  if (is_floating(self.dtype())) {
    kernel = self.dtype() == DType::Float64 ? choose_kernel<double, int64_t>
                                            : choose_kernel<float, int64_t>;
  }
  launch(kernel, {blocks_for(indices.numel(), kThreads), kThreads}, indices.mutable_data<int64_t>(),
         input.data(), Volumes<int64_t>(values, geometry), indices.numel());
}

void max_pool_backward(const Tensor& out, const Tensor& grad, const Tensor& self,
                       int64_t spatial_dims, IntList kernel_size, IntList stride, IntList padding,
                       IntList dilation, bool ceil_mode) {
  const PoolGeometry geometry(self.sizes(), spatial_dims,
                              {kernel_size, stride, padding, dilation, ceil_mode});
  spread(out, grad, self, geometry, {Fold::Maximum});
}

void avg_pool_backward(const Tensor& out, const Tensor& grad, IntList size, int64_t spatial_dims,
                       IntList kernel_size, IntList stride, IntList padding, IntList dilation,
                       bool ceil_mode, bool count_include_pad,
                       std::optional<int64_t> divisor_override) {
  const PoolGeometry geometry(size, spatial_dims,
                              {kernel_size, stride, padding, dilation, ceil_mode});
  spread(out, grad, {}, geometry, {Fold::Mean, divisor_override.value_or(0), count_include_pad});
}

void adaptive_avg_pool_backward(const Tensor& out, const Tensor& grad) {
  spread(out, grad, {}, PoolGeometry::adaptive(out.sizes(), 2, grad.sizes().last(2)), {Fold::Mean});
}

}  // namespace opsmith::cuda
