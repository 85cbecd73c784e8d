// grid_sampler and its gradients. A block of points finds its pixels and weights once, for all the
// channels. The gradient of the grid samples again, with the weights' derivatives.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/streaming.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/resample/loops.h>
#include <opsmith/kernels/cpu/support/row_buffer.h>
#include <opsmith/kernels/cpu/support/scratch.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

/// The channels whose gradient one thread totals at a time.
constexpr int64_t kSpreadChannels = 16;

/// A packed batch as matrices, with a row for each pixel and a column for each channel.
template <class Void>
struct PixelRows {
  PixelRows(Void* data, const Tensor& tensor) : image_stride(tensor.numel() / tensor.size(0)) {
    const int64_t channels = tensor.size(1);
    first = tensor.is_contiguous() ? Strided<Void>{data, tensor.dtype(), image_stride / channels, 1}
                                   : Strided<Void>{data, tensor.dtype(), 1, channels};
  }

  Strided<Void> at(int64_t image, int64_t pixel, int64_t channel = 0) const {
    return first.advanced(image * image_stride).at(pixel, channel);
  }

  int64_t image_stride;
  Strided<Void> first;
};

Tensor packed_in_any_format(const Tensor& tensor) {
  if (tensor.is_contiguous(MemoryFormat::ChannelsLast)) return tensor;
  return packed_in(MemoryFormat::Contiguous, tensor);
}

/// Pixels are counted in the type of the arithmetic, and float32 is exact only up to 2^24.
template <class Visitor>
void visit_sampled(DType dtype, const GridGeometry& geometry, Visitor&& visitor) {
  visit_computed(geometry.pixels > (int64_t{1} << 24) ? DType::Float64 : dtype, visitor);
}

/// A grid, in blocks of points.
class Grid {
 public:
  Grid(const Tensor& grid, const GridGeometry& geometry)
      : packed_(packed_in(MemoryFormat::Contiguous, grid)),
        dims_(geometry.dims),
        points_(geometry.points) {}

  template <class T>
  void load(PointBlock<T>& block, int64_t image, int64_t first_point) const {
    const Source points{packed_.data(), packed_.dtype(), dims_, 1};
    block.count = std::min(kBlockPoints, points_ - first_point);
    convert({block.coordinates, dtype_of<T>, 1, kBlockPoints},
            points.at(0, image * points_ + first_point), block.count, dims_);
    // Sampling would hide from the processor that the grid is read in order.
    const auto* next =
        static_cast<const char*>(points.at(0, image * points_ + first_point + block.count).data);
    for (int64_t byte = 0; byte < block.count * dims_ * element_size(points.dtype);
         byte += kLineBytes) {
      __builtin_prefetch(next + byte);
    }
  }

 private:
  Tensor packed_;
  int64_t dims_;
  int64_t points_;
};

/// The input in a layout that the loops read. Vectors along the channels need no gathers, which
/// pays for a copy to channels-last unless the points or the channels are few.
template <class T>
class Sampler {
 public:
  Sampler(const Tensor& input, const Tensor& grid, const GridGeometry& geometry)
      : geometry_(geometry), grid_(grid, geometry), zeros_(geometry.channels) {
    const int64_t channels = geometry.channels;
    const bool has_dtype = input.dtype() == dtype_of<T>;
    const bool is_sparse = geometry.points <= geometry.pixels / geometry.corners;
    is_planar_ = has_dtype && input.is_contiguous() && (is_sparse || channels <= 2);
    const bool has_long_pixels =
        input.is_contiguous(MemoryFormat::ChannelsLast) && !has_short_pixels();
    if (is_planar_ || (has_dtype && has_long_pixels)) {
      input_ = input;
      return;
    }
    // Short pixels need zeros before each image, and room after the last.
    const int64_t margin = has_short_pixels() ? channels + kChannelStep : 0;
    Dims strides = dense_strides(input.sizes(), MemoryFormat::ChannelsLast);
    strides[0] += margin;
    const Tensor memory = allocate({geometry.images * strides[0] + margin}, dtype_of<T>);
    for (int64_t image = 0; image <= geometry.images; ++image) {
      std::fill_n(memory.mutable_data<T>() + image * strides[0], margin, T{0});
    }
    input_ = make_view(memory, input.sizes(), strides, margin);
    cpu::copy(input_, input);
  }

  /// One thread's block of points.
  class Cursor {
   public:
    explicit Cursor(const Sampler& sampler)
        : sampler_(sampler), samples_(kBlockPoints * sampler.geometry_.channels + kChannelStep) {}

    void move_to(int64_t block) {
      const int64_t blocks = divide_up(sampler_.geometry_.points, kBlockPoints);
      image_ = block / blocks;
      first_point_ = block % blocks * kBlockPoints;
      sampler_.grid_.load(block_, image_, first_point_);
    }

    int64_t image() const { return image_; }
    int64_t first_point() const { return first_point_; }
    int64_t points() const { return block_.count; }

    /// A row of channels for each point, until the next call.
    Source sample(int slope_axis) {
      return sampler_.sample(samples_.data(), block_, image_, slope_axis);
    }

    void write_samples(const Target& to) {
      if (sampler_.is_planar_ && to.dtype == dtype_of<T> && to.row_stride == 1 &&
          points() == kBlockPoints) {
        return sampler_.loops_.sample_planes(static_cast<T*>(to.data), to.stride,
                                             sampler_.pixels_of(image_), block_, sampler_.geometry_,
                                             kNoSlope);
      }
      convert(to, sample(kNoSlope), sampler_.geometry_.channels, points());
    }

   private:
    const Sampler& sampler_;
    Scratch<T> samples_;
    PointBlock<T> block_;
    int64_t image_ = 0;
    int64_t first_point_ = 0;
  };

  /// Calls `visit(cursor, begin, end)` on threads, for ranges of blocks.
  template <class Visit>
  void share_blocks(const Visit& visit) const {
    const int64_t blocks = geometry_.images * divide_up(geometry_.points, kBlockPoints);
    const int64_t work = kBlockPoints * geometry_.corners * geometry_.channels;
    parallel_for(blocks, divide_up(kParallelGrain, work), [&](int64_t begin, int64_t end) {
      Cursor cursor(*this);
      visit(cursor, begin, end);
    });
  }

 private:
  const T* pixels_of(int64_t image) const { return input_.data<T>() + image * input_.stride(0); }
  bool has_short_pixels() const { return geometry_.channels < loops_.lanes; }

  Source sample(T* samples, PointBlock<T>& block, int64_t image, int slope_axis) const {
    const int64_t channels = geometry_.channels;
    const T* const pixels = pixels_of(image);
    if (is_planar_) {
      loops_.sample_planes(samples, kBlockPoints, pixels, block, geometry_, slope_axis);
      return {samples, dtype_of<T>, kBlockPoints, 1};
    }
    loops_.locate(block, geometry_, slope_axis);
    if (has_short_pixels()) {
      loops_.sample_short_pixels(samples, pixels, block, channels);
    } else {
      loops_.sample_long_pixels(samples, pixels, zeros_.data(), block, channels);
    }
    return {samples, dtype_of<T>, 1, channels};
  }

  ResampleLoops<T> loops_ = ResampleLoops<T>::best();
  const GridGeometry& geometry_;
  Grid grid_;
  std::vector<T> zeros_;
  bool is_planar_;
  Tensor input_;
};

Source by_channels(const Source& pixels) {
  return {pixels.data, pixels.dtype, pixels.row_stride, pixels.stride};
}

}  // namespace

void grid_sampler(const Tensor& out, const Tensor& input, const Tensor& grid,
                  int64_t interpolation_mode, int64_t padding_mode, bool align_corners) {
  const GridGeometry geometry(input.sizes(), grid.sizes(), interpolation_mode, padding_mode,
                              align_corners);
  const PixelRows results(out.mutable_data(), out);
  visit_sampled(out.dtype(), geometry, [&]<class T>(std::type_identity<T>) {
    Sampler<T>(input, grid, geometry).share_blocks([&](auto& cursor, int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        cursor.move_to(block);
        cursor.write_samples(results.at(cursor.image(), cursor.first_point()));
      }
    });
  });
}

void grid_sampler_grid_backward(const Tensor& out, const Tensor& grad, const Tensor& input,
                                const Tensor& grid, int64_t interpolation_mode,
                                int64_t padding_mode, bool align_corners) {
  const GridGeometry geometry(input.sizes(), grid.sizes(), interpolation_mode, padding_mode,
                              align_corners);
  if (grad.numel() == 0 || geometry.interpolation == GridInterpolation::Nearest) {
    return cpu::fill(out, 0);
  }
  const Tensor packed = packed_in_any_format(grad);
  const PixelRows grads(packed.data(), packed);
  const Target results{out.mutable_data(), out.dtype(), geometry.dims, 1};
  const int64_t channels = geometry.channels;

  visit_sampled(out.dtype(), geometry, [&]<class T>(std::type_identity<T>) {
    Sampler<T>(input, grid, geometry).share_blocks([&](auto& cursor, int64_t begin, int64_t end) {
      RowBuffer<T> of_grad;
      RowBuffer<T> of_slopes;
      for (int64_t block = begin; block < end; ++block) {
        cursor.move_to(block);
        const int64_t points = cursor.points();
        const T* const factors = of_grad.read(
            by_channels(grads.at(cursor.image(), cursor.first_point())), channels, points);
        double totals[kMaxSpatialDims][kBlockPoints] = {};
        for (int axis = 0; axis < geometry.dims; ++axis) {
          const T* const slopes =
              of_slopes.read(by_channels(cursor.sample(axis)), channels, points);
          for (int64_t row = 0; row < channels * points; row += points) {
            for (int64_t point = 0; point < points; ++point) {
              totals[axis][point] += factors[row + point] * slopes[row + point];
            }
          }
        }
        convert(results.at(0, cursor.image() * geometry.points + cursor.first_point()),
                {totals, DType::Float64, 1, kBlockPoints}, points, geometry.dims);
      }
    });
  });
}

/// Any number of points may read one pixel, so one thread totals them, in order and in float64.
void grid_sampler_input_backward(const Tensor& out, const Tensor& grad, IntList size,
                                 const Tensor& grid, int64_t interpolation_mode,
                                 int64_t padding_mode, bool align_corners) {
  if (grad.numel() == 0) return cpu::fill(out, 0);
  const GridGeometry geometry(size, grid.sizes(), interpolation_mode, padding_mode, align_corners);
  const Grid blocks(grid, geometry);
  const Tensor packed = packed_in_any_format(grad);
  const PixelRows grads(packed.data(), packed);
  const PixelRows results(out.mutable_data(), out);
  const int64_t tiles = divide_up(geometry.channels, kSpreadChannels);
  const int64_t width =
      std::min(kSpreadChannels, divide_up(geometry.channels, kChannelStep) * kChannelStep);

  visit_sampled(out.dtype(), geometry, [&]<class T>(std::type_identity<T>) {
    const auto loops = ResampleLoops<T>::best();
    const auto spread_tiles = [&](int64_t begin, int64_t end) {
      Scratch<double> totals(geometry.pixels * width);
      double terms[kBlockPoints * kSpreadChannels] = {};
      PointBlock<T> block;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t image = task / tiles;
        const int64_t channel = task % tiles * kSpreadChannels;
        const int64_t channels = std::min(kSpreadChannels, geometry.channels - channel);
        std::fill_n(totals.data(), geometry.pixels * width, 0.0);
        for (int64_t point = 0; point < geometry.points; point += kBlockPoints) {
          blocks.load(block, image, point);
          loops.locate(block, geometry, kNoSlope);
          convert({terms, DType::Float64, 1, width}, grads.at(image, point, channel), channels,
                  block.count);
          loops.spread_pixels(totals.data(), terms, block, width);
        }
        convert(results.at(image, 0, channel), {totals.data(), DType::Float64, 1, width}, channels,
                geometry.pixels);
      }
    };
    const int64_t work = (geometry.points + geometry.pixels) * width;
    parallel_for(geometry.images * tiles, divide_up(kParallelGrain, work), spread_tiles);
  });
}

}  // namespace opsmith::cpu
