#include <opsmith/kernels/cpu/conv/winograd_transforms.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/conv/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using D = hn::CappedTag<float, kPackedMultiple>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

/// Make one with braces. GCC gives an implicit constructor no SIMD target, so it could not call
/// those of NEON vectors.
template <int64_t kSize>
struct Line {
  static constexpr int64_t kCount = kSize;
  V at[kSize];
};

struct StrideOne {
  static constexpr TileScheme kScheme = kStrideOneScheme;

  static HWY_INLINE Line<4> of_taps(const Line<3>& taps) {
    const auto& [a, b, c] = taps.at;
    const V half = hn::Set(D(), 0.5f);
    const V ends = hn::Mul(half, hn::Add(a, c));
    return {{a, hn::MulAdd(half, b, ends), hn::NegMulAdd(half, b, ends), c}};
  }

  static HWY_INLINE Line<4> of_pixels(const Line<4>& pixels) {
    const auto& [a, b, c, d] = pixels.at;
    return {{hn::Sub(a, c), hn::Add(b, c), hn::Sub(c, b), hn::Sub(b, d)}};
  }

  static HWY_INLINE Line<2> of_sums(const Line<4>& sums) {
    const auto& [a, b, c, d] = sums.at;
    return {{hn::Add(hn::Add(b, c), a), hn::Sub(hn::Sub(b, c), d)}};
  }
};

struct StrideTwo {
  static constexpr TileScheme kScheme = kStrideTwoScheme;

  static HWY_INLINE Line<4> of_taps(const Line<3>& taps) {
    const auto& [a, b, c] = taps.at;
    return {{a, b, hn::Add(a, c), c}};
  }

  static HWY_INLINE Line<5> of_pixels(const Line<5>& pixels) {
    const auto& [a, b, c, d, e] = pixels.at;
    return {{hn::Sub(a, c), b, c, d, hn::Sub(e, c)}};
  }

  static HWY_INLINE Line<2> of_sums(const Line<3>& sums) {
    const auto& [a, b, c] = sums.at;
    return {{hn::Add(a, b), hn::Add(b, c)}};
  }
};

/// Loads a square, transforms its columns and then its rows, and calls `use(y, row)` on each.
template <int64_t kSize, auto kTransform, class Use>
HWY_INLINE void transform_square(const float* from, int64_t y_stride, int64_t x_stride,
                                 const Use& use) {
  using Result = decltype(kTransform(Line<kSize>{}));
  Result columns[kSize] = {};
#pragma GCC unroll 5
  for (int64_t x = 0; x < kSize; ++x) {
    Line<kSize> column = {};
#pragma GCC unroll 5
    for (int64_t y = 0; y < kSize; ++y) {
      column.at[y] = hn::LoadU(D(), from + y * y_stride + x * x_stride);
    }
    columns[x] = kTransform(column);
  }
#pragma GCC unroll 5
  for (int64_t y = 0; y < Result::kCount; ++y) {
    Line<kSize> row = {};
#pragma GCC unroll 5
    for (int64_t x = 0; x < kSize; ++x) {
      row.at[x] = columns[x].at[y];
    }
    use(y, kTransform(row));
  }
}

template <int64_t kSize, auto kTransform>
HWY_INLINE void square_to_points(const PointMatrices& to, const float* from, int64_t y_stride,
                                 int64_t x_stride) {
  transform_square<kSize, kTransform>(
      from, y_stride, x_stride, [&]<int64_t kCount>(int64_t y, const Line<kCount>& row) HWY_ATTR {
#pragma GCC unroll 5
        for (int64_t x = 0; x < kCount; ++x) {
          hn::Store(row.at[x], D(), to.point(y * kCount + x));
        }
      });
}

template <class Stride>
HWY_NOINLINE void filters_with(const PointMatrices to, const FilterRows from, int64_t channels,
                               int64_t columns) {
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      square_to_points<3, Stride::of_taps>(to.at(channel, column),
                                           from.data + channel * from.channel_stride + column,
                                           3 * from.tap_stride, from.tap_stride);
    }
  }
}

template <class Stride>
HWY_NOINLINE void input_with(const PointMatrices to, const PixelRows from, int64_t tiles,
                             int64_t channels) {
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const float* const corner = from.data + 2 * Stride::kScheme.stride * tile * from.pixel_stride;
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      square_to_points<Stride::kScheme.pixels, Stride::of_pixels>(
          to.at(tile, channel), corner + channel, from.row_stride, from.pixel_stride);
    }
  }
}

template <class Stride>
HWY_NOINLINE bool output_with(float* to, const PointMatrices from, int64_t height, int64_t width,
                              int64_t columns) {
  constexpr int64_t kSums = Stride::kScheme.sums;
  constexpr int64_t kStride = panel_columns(Word::Float32);
  V suspects = hn::Zero(D());  // a lane becomes NaN once it meets a sum that is not finite
  for (int64_t x = 0; x < width; x += 2) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      V total = hn::Zero(D());
      transform_square<kSums, Stride::of_sums>(
          from.at(x / 2, column).data, kSums * from.point_stride, from.point_stride,
          [&](int64_t y, const Line<2>& row) HWY_ATTR {
            total = hn::Add(total, hn::Add(row.at[0], row.at[1]));
            if (y == height) return;
            float* const position = to + (y * width + x) * kStride + column;
            hn::Store(row.at[0], D(), position);
            if (x + 1 < width) hn::Store(row.at[1], D(), position + kStride);
          });
      total = hn::IfThenElseZero(hn::FirstN(D(), columns - column), total);
      suspects = hn::MulAdd(total, hn::Zero(D()), suspects);
    }
  }
  return hn::AllTrue(D(), hn::Eq(suspects, suspects));
}

void filters_to_points(int64_t stride, const PointMatrices& to, const FilterRows& from,
                       int64_t channels, int64_t columns) {
  (stride == 1 ? filters_with<StrideOne> : filters_with<StrideTwo>)(to, from, channels, columns);
}

void input_to_points(int64_t stride, const PointMatrices& to, const PixelRows& from, int64_t tiles,
                     int64_t channels) {
  (stride == 1 ? input_with<StrideOne> : input_with<StrideTwo>)(to, from, tiles, channels);
}

bool sums_to_output(int64_t stride, float* to, const PointMatrices& from, int64_t height,
                    int64_t width, int64_t columns) {
  const auto transform = stride == 1 ? output_with<StrideOne> : output_with<StrideTwo>;
  return transform(to, from, height, width, columns);
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(filters_to_points);
HWY_EXPORT(input_to_points);
HWY_EXPORT(sums_to_output);

void transform_filters(const TileScheme& scheme, const PointMatrices& to, const FilterRows& from,
                       int64_t channels, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(filters_to_points)(scheme.stride, to, from, channels, columns);
}

void transform_input(const TileScheme& scheme, const PointMatrices& to, const PixelRows& from,
                     int64_t tiles, int64_t channels) {
  HWY_DYNAMIC_DISPATCH(input_to_points)(scheme.stride, to, from, tiles, channels);
}

bool transform_output(const TileScheme& scheme, float* to, const PointMatrices& from,
                      int64_t height, int64_t width, int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(sums_to_output)(scheme.stride, to, from, height, width, columns);
}

}  // namespace opsmith::cpu
#endif
