// Padding, upsampling and their gradients, with a thread for each result. Copies take one launch,
// and weighted sums one for each axis that changes. A pixel shuffle is a strided copy.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/resample_geometry.h>
#include <opsmith/kernels/cuda/copy/copy.h>
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/floats.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/device/offsets.cuh>
#include <opsmith/kernels/cuda/resample/move.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 256;

template <class Index>
struct Picks {
  void* out;
  const void* input;
  int64_t count;
  int element_bytes;
  int rank;
  uint64_t constant = 0;
  ResampleAxis axes[kMaxRank] = {};  // innermost first
  Divider<Index> lengths[kMaxRank] = {};

  /// -1 for the constant.
  __device__ int64_t source_of(Index element) const {
    int64_t source = 0;
    int64_t stride = 1;
#pragma unroll 1
    for (int dim = 0; dim < rank; ++dim) {
      const auto [outer, place] = lengths[dim].divide(element);
      const int64_t index = axes[dim].source(place);
      if (index < 0) return -1;
      source += index * stride;
      stride *= axes[dim].input;
      element = outer;
    }
    return source;
  }
};

template <class Index>
__global__ void __launch_bounds__(kThreads)
    pick_kernel(const __grid_constant__ Picks<Index> picks) {
  for (int64_t element = thread_in_grid(); element < picks.count; element += threads_in_grid()) {
    move_or_fill(picks.out, element, picks.input, picks.source_of(static_cast<Index>(element)),
                 picks.element_bytes, picks.constant);
  }
}

/// Along the middle dimension of [outer, length, pixel].
template <class Index>
struct Pass {
  void* out;
  const void* input;
  DType out_dtype;
  DType input_dtype;
  int64_t count;
  ResampleAxis axis;
  Divider<Index> length;
  Divider<Index> pixel;
};

template <class T, class Index>
__global__ void __launch_bounds__(kThreads) mix_kernel(const __grid_constant__ Pass<Index> pass) {
  const int64_t pixel = pass.pixel.divisor();
  for (int64_t element = thread_in_grid(); element < pass.count; element += threads_in_grid()) {
    const auto [row, channel] = pass.pixel.divide(static_cast<Index>(element));
    const auto [line, place] = pass.length.divide(row);
    const int64_t first = line * pass.axis.read_length() * pixel + channel;
    double total = 0;
    pass.axis.for_each_tap(place, [&](int64_t source, double weight) {
      total += weight * load_float<T>(pass.input, pass.input_dtype, first + source * pixel);
    });
    store_float(pass.out, pass.out_dtype, element, static_cast<T>(total));
  }
}

void pick(const Tensor& out, const Tensor& input, List<ResampleAxis> axes, Scalar constant) {
  visit_index(StridedLoop(out.sizes()), [&]<class Index>(std::type_identity<Index>) {
    Picks<Index> picks{.out = out.mutable_data(),
                       .input = input.data(),
                       .count = out.numel(),
                       .element_bytes = static_cast<int>(element_size(out.dtype())),
                       .rank = static_cast<int>(axes.size())};
    visit_dtype(out.dtype(), [&]<class T>(std::type_identity<T>) {
      const T value = constant.to<T>();
      std::memcpy(&picks.constant, &value, sizeof value);
    });
    for (int dim = 0; dim < picks.rank; ++dim) {
      picks.axes[dim] = axes[picks.rank - 1 - dim];
      picks.lengths[dim] = Divider<Index>(static_cast<Index>(picks.axes[dim].output));
    }
    launch(pick_kernel<Index>, {blocks_for(picks.count, kThreads), kThreads}, picks);
  });
}

void mix_along(const Tensor& out, const Tensor& input, const ResampleAxis& axis, int64_t pixel) {
  visit_computed(out.dtype(), [&]<class T>(std::type_identity<T>) {
    visit_index(StridedLoop(out.sizes()), [&]<class Index>(std::type_identity<Index>) {
      const Pass<Index> pass{.out = out.mutable_data(),
                             .input = input.data(),
                             .out_dtype = out.dtype(),
                             .input_dtype = input.dtype(),
                             .count = out.numel(),
                             .axis = axis,
                             .length = Divider<Index>(static_cast<Index>(axis.written_length())),
                             .pixel = Divider<Index>(static_cast<Index>(pixel))};
      launch(mix_kernel<T, Index>, {blocks_for(pass.count, kThreads), kThreads}, pass);
    });
  });
}

/// What lies between the passes is at least float32, so that 16-bit results are rounded once.
void mix(const Tensor& out, const Tensor& input, List<ResampleAxis> axes) {
  if (axes.back().is_identity()) axes = axes.drop_last(1);
  const DType between = promote_types(out.dtype(), DType::Float32);
  Tensor from = input;
  int64_t lines = 1;
  int64_t pixel = input.numel();
  for (const ResampleAxis& axis : axes) {
    lines *= axis.written_length();
    pixel /= axis.read_length();
    if (axis.is_identity()) continue;
    const Tensor to = &axis == &axes.back() ? out : allocate({lines, pixel}, between, out.device());
    mix_along(to, from, axis, pixel);
    from = to;
  }
}

void resample(const Tensor& out, const Tensor& input, const ResampleGeometry& geometry,
              Scalar constant = 0) {
  if (input.numel() == 0) return fill(out, constant);
  const std::vector<ResampleAxis> axes = geometry.in_memory_order(out);
  if (geometry.only_picks()) return pick(out, packed_like(out, input), axes, constant);
  mix(out, packed_like(out, input), axes);
}

}  // namespace

void pad(const Tensor& out, const Tensor& self, IntList pad, std::string_view mode,
         std::optional<double> value) {
  resample(out, self, ResampleGeometry::padding(self.sizes(), pad, mode), value.value_or(0));
}

void pad_backward(const Tensor& out, const Tensor& grad, IntList size, IntList pad,
                  std::string_view mode) {
  resample(out, grad, ResampleGeometry::padding(size, pad, mode).transposed());
}

void upsample(const Tensor& out, const Tensor& self, IntList output_size, FloatList scales,
              bool is_linear, bool align_corners) {
  resample(
      out, self,
      ResampleGeometry::upsampling(self.sizes(), output_size, scales, is_linear, align_corners));
}

void upsample_backward(const Tensor& out, const Tensor& grad, IntList size,
                       std::optional<FloatList> scales, bool is_linear, bool align_corners) {
  const auto forward = ResampleGeometry::upsampling(
      size, grad.sizes().drop_first(2), scales.value_or(FloatList()), is_linear, align_corners);
  resample(out, grad, forward.transposed());
}

void pixel_shuffle(const Tensor& out, const Tensor& self, int64_t upscale_factor) {
  const BlockViews views(packed_like(out, self), out, upscale_factor);
  copy_on_device(views.wide, views.deep);
}

void pixel_unshuffle(const Tensor& out, const Tensor& self, int64_t downscale_factor) {
  const BlockViews views(out, packed_like(out, self), downscale_factor);
  copy_on_device(views.deep, views.wide);
}

}  // namespace opsmith::cuda
