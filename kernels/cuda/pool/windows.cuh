// Windows as a kernel sees them: where each lies, and how its values become one.
#pragma once

#include <opsmith/kernels/cuda/pool/pooling.h>

#include <opsmith/kernels/cuda/device/element.cuh>
#include <opsmith/kernels/cuda/device/offsets.cuh>

#include <limits>

namespace opsmith::cuda {

/// `WindowSpan` in any width.
template <class Index>
struct Span {
  Index first;
  Index count;
  Index padded_count;
};

/// `PoolGeometry::span` along one axis.
template <class Index>
class Axis {
 public:
  Axis(const Pooling& pooling, VolumeDim dim)
      : Axis(pooling.axis(dim), pooling.geometry.is_adaptive()) {}

  __device__ Index dilation() const { return dilation_.divisor(); }

  __device__ Span<Index> span(Index window) const {
    if (is_adaptive_) {
      const Index first = output_.divide(window * input_).quotient;
      const Index count = output_.divide((window + 1) * input_ - 1).quotient + 1 - first;
      return {first, count, count};
    }
    const Index start = window * stride_ - padding_;
    const Index skipped = taps_within(-start);
    const Index count = std::min(kernel_, taps_within(input_ - start)) - skipped;
    return {start + skipped * dilation(), count,
            std::min(kernel_, taps_within(input_ + padding_ - start))};
  }

 private:
  Axis(const WindowAxis& axis, bool is_adaptive)
      : is_adaptive_(is_adaptive),
        input_(static_cast<Index>(axis.input)),
        kernel_(static_cast<Index>(axis.kernel)),
        stride_(static_cast<Index>(axis.stride)),
        padding_(static_cast<Index>(axis.padding)),
        dilation_(static_cast<Index>(axis.dilation)),
        output_(static_cast<Index>(axis.output)) {}

  __device__ Index taps_within(Index distance) const {
    if (distance <= 0) return 0;
    return dilation() == 1 ? distance : dilation_.divide(distance - 1).quotient + 1;
  }

  bool is_adaptive_;
  Index input_;
  Index kernel_;
  Index stride_;
  Index padding_;
  Divider<Index> dilation_;
  Divider<Index> output_;
};

template <class Index>
struct Window {
  int64_t input_offset;  // of its channel, and not of its first tap
  int64_t out_offset;
  Index channel;
  Span<Index> planes;
  Span<Index> rows;
  Span<Index> columns;
};

/// Numbers the windows of the first `channels` channels in the order of the input's memory.
template <class Index>
class Windows {
 public:
  /// The channels that are numbered lie `channel_step` apart.
  Windows(const Pooling& pooling, int64_t channels, int64_t channel_step = 1)
      : planes(pooling, kDepth),
        rows(pooling, kHeight),
        columns(pooling, kWidth),
        plane_stride(static_cast<Index>(pooling.input.stride(kDepth))),
        row_stride(static_cast<Index>(pooling.input.stride(kHeight))),
        column_stride(static_cast<Index>(pooling.input.stride(kWidth))),
        count(static_cast<Index>(pooling.out.numel() / pooling.out.size(kChannels) * channels)),
        op_(pooling.op),
        is_channels_last_(pooling.is_channels_last),
        channel_step_(static_cast<Index>(channel_step)),
        channels_(static_cast<Index>(channels)),
        depth_(static_cast<Index>(pooling.out.size(kDepth))),
        height_(static_cast<Index>(pooling.out.size(kHeight))),
        width_(static_cast<Index>(pooling.out.size(kWidth))) {
    std::ranges::copy(pooling.input.strides(), input_strides);
    std::ranges::copy(pooling.out.strides(), out_strides);
  }

  __device__ Window<Index> operator[](Index number) const {
    const auto take = [&](const Divider<Index>& size) {
      const QuotientAndRest<Index> parts = size.divide(number);
      number = parts.quotient;
      return parts.rest;
    };
    Index channel = is_channels_last_ ? take(channels_) : 0;
    const Index column = take(width_);
    const Index row = take(height_);
    const Index plane = take(depth_);
    if (!is_channels_last_) channel = take(channels_);
    channel *= channel_step_;
    return {number * input_strides[kBatch] + channel * input_strides[kChannels],
            number * out_strides[kBatch] + channel * out_strides[kChannels] +
                plane * out_strides[kDepth] + row * out_strides[kHeight] +
                column * out_strides[kWidth],
            channel,
            planes.span(plane),
            rows.span(row),
            columns.span(column)};
  }

  __device__ int64_t divisor(const Window<Index>& window) const {
    if (op_.divisor != 0) return op_.divisor;
    const auto size = [&](const Span<Index>& span) -> int64_t {
      return op_.counts_padding ? span.padded_count : span.count;
    };
    return size(window.planes) * size(window.rows) * size(window.columns);
  }

  Axis<Index> planes;
  Axis<Index> rows;
  Axis<Index> columns;
  Index plane_stride;
  Index row_stride;
  Index column_stride;
  Index count;
  int64_t input_strides[kWidth + 1] = {};
  int64_t out_strides[kWidth + 1] = {};

 private:
  PoolOp op_;
  bool is_channels_last_;
  Index channel_step_;
  Divider<Index> channels_;
  Divider<Index> depth_;
  Divider<Index> height_;
  Divider<Index> width_;
};

/// A NaN wins.
struct Maximum {
  /// What changes no total, and is the result of an empty window.
  template <class T>
  __device__ static T neutral() {
    if constexpr (std::integral<T>) {
      return std::numeric_limits<T>::lowest();
    } else {
      return convert<T>(-std::numeric_limits<float>::infinity());
    }
  }

  template <class Total>
  __device__ Total operator()(Total total, Total value) const {
    return value > total || value != value ? value : total;
  }

  template <class Total>
  __device__ static Total finish(Total total, int64_t /*divisor*/) {
    return total;
  }
};

/// Integers wrap.
struct Mean {
  template <class T>
  __device__ static T neutral() {
    return T{};
  }

  template <class Total>
  __device__ Total operator()(Total total, Total value) const {
    if constexpr (std::integral<Total>) {
      return static_cast<Total>(static_cast<uint64_t>(total) + static_cast<uint64_t>(value));
    } else {
      return total + value;
    }
  }

  template <class Total>
  __device__ static Total finish(Total total, int64_t divisor) {
    if constexpr (std::integral<Total>) {
      if (divisor == -1) return static_cast<Total>(0 - static_cast<uint64_t>(total));
    }
    return total / static_cast<Total>(divisor);
  }
};

}  // namespace opsmith::cuda
