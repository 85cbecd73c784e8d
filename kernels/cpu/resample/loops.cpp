#include <opsmith/kernels/cpu/resample/loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/resample/loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/support/runs-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

template <class D>
constexpr auto kLanesOf = static_cast<int64_t>(hn::MaxLanes(D()));

template <int kVectors, class D, class T>
HWY_INLINE void mix_vectors(D d, T* to, const T* from, int64_t first, const TapRows<T>& taps,
                            IndexRange own, int64_t pixel) {
  hn::Vec<D> sums[kVectors];
  for (auto& sum : sums) {
    sum = hn::Zero(d);
  }
  for (int64_t tap = own.begin; tap < own.end; ++tap) {
    const T* source = from + (taps.sources[tap] - first) * pixel;
    const auto weight = hn::Set(d, taps.weights[tap]);
    for (int i = 0; i < kVectors; ++i) {
      sums[i] = hn::MulAdd(weight, hn::LoadU(d, source + i * kLanesOf<D>), sums[i]);
    }
  }
  for (int i = 0; i < kVectors; ++i) {
    hn::StoreU(sums[i], d, to + i * kLanesOf<D>);
  }
}

/// The two taps of an interpolation, for as many pairs of vectors as fit. Returns where they end.
template <class D, class T>
HWY_INLINE int64_t mix_pair(D d, T* to, const T* from, int64_t first, const TapRows<T>& taps,
                            int64_t tap, int64_t pixel) {
  const T* const left = from + (taps.sources[tap] - first) * pixel;
  const T* const right = from + (taps.sources[tap + 1] - first) * pixel;
  const auto left_weight = hn::Set(d, taps.weights[tap]);
  const auto right_weight = hn::Set(d, taps.weights[tap + 1]);
  const int64_t end = pixel - pixel % (2 * kLanesOf<D>);
  for (int64_t start = 0; start < end; start += 2 * kLanesOf<D>) {
    prefetch_ahead(to + start);
    for (const int64_t i : {start, start + kLanesOf<D>}) {
      const auto sum = hn::MulAdd(left_weight, hn::LoadU(d, left + i), hn::Zero(d));
      hn::StoreU(hn::MulAdd(right_weight, hn::LoadU(d, right + i), sum), d, to + i);
    }
  }
  return end;
}

template <class T, class D = hn::ScalableTag<T>>
void mix_pixels(T* to, const T* from, int64_t first, const TapRows<T>& given, IndexRange places,
                int64_t pixel) {
  constexpr int kVectors = 4;
  constexpr int64_t kLanes = kLanesOf<D>;
  const TapRows<T> taps = given;  // which no store can change
  for (int64_t place = places.begin; place < places.end; ++place, to += pixel) {
    const IndexRange own{taps.starts[place], taps.starts[place + 1]};
    int64_t i = 0;
    if (own.size() == 2) i = mix_pair(D(), to, from, first, taps, own.begin, pixel);
    for (; i + kVectors * kLanes <= pixel; i += kVectors * kLanes) {
      mix_vectors<kVectors>(D(), to + i, from + i, first, taps, own, pixel);
    }
    for (; i < pixel; i += kLanes) {
      const int64_t start = HWY_MIN(i, pixel - kLanes);
      mix_vectors<1>(D(), to + start, from + start, first, taps, own, pixel);
    }
  }
}

/// Both lengths are at least a vector. A last group of rows repeats its last one.
template <class T, class D = hn::ScalableTag<T>>
HWY_NOINLINE void mix_long_lanes(T* to, const T* from, const TapShuffles<T>& given, int64_t rows) {
  const D d;
  const hn::RebindToSigned<D> di;
  constexpr int64_t kLanes = kLanesOf<D>;
  const TapShuffles<T> taps = given;
  for (int64_t top = 0; top < rows; top += kShuffledRows) {
    const T* sources[kShuffledRows];
    T* targets[kShuffledRows];
    for (int64_t row = 0; row < kShuffledRows; ++row) {
      sources[row] = from + HWY_MIN(top + row, rows - 1) * taps.read_length;
      targets[row] = to + HWY_MIN(top + row, rows - 1) * taps.written_length;
    }
    for (int64_t vector = 0; vector * kLanes < taps.written_length; ++vector) {
      hn::Vec<D> sums[kShuffledRows];
      for (auto& sum : sums) {
        sum = hn::Zero(d);
      }
      for (int64_t term = taps.starts[vector]; term < taps.starts[vector + 1]; ++term) {
        const auto picks = hn::IndicesFromVec(d, hn::LoadU(di, taps.picks + term * kLanes));
        const auto weights = hn::LoadU(d, taps.weights + term * kLanes);
        const auto is_idle = hn::Eq(weights, hn::Zero(d));  // 0 times an infinity would be NaN
        for (int64_t row = 0; row < kShuffledRows; ++row) {
          const auto window = hn::LoadU(d, sources[row] + taps.windows[term]);
          const auto values = hn::IfThenZeroElse(is_idle, hn::TableLookupLanes(window, picks));
          sums[row] = hn::MulAdd(weights, values, sums[row]);
        }
      }
      const int64_t start = HWY_MIN(vector * kLanes, taps.written_length - kLanes);
      for (int64_t row = 0; row < kShuffledRows; ++row) {
        hn::StoreU(sums[row], d, targets[row] + start);
      }
    }
  }
}

/// Rows that are shorter than a vector go through buffers, in which they are not.
template <class T, class D = hn::ScalableTag<T>>
void mix_lanes(T* to, const T* from, const TapShuffles<T>& taps, int64_t rows) {
  constexpr int64_t kLanes = kLanesOf<D>;
  const bool reads_short = taps.read_length < kLanes;
  const bool writes_short = taps.written_length < kLanes;
  if (!reads_short && !writes_short) return mix_long_lanes(to, from, taps, rows);

  constexpr int64_t kBand = 4 * kShuffledRows;
  T sources[kBand * kLanes];
  T results[kBand * kLanes];
  TapShuffles<T> widened = taps;
  widened.read_length = HWY_MAX(taps.read_length, kLanes);
  widened.written_length = HWY_MAX(taps.written_length, kLanes);
  for (int64_t top = 0; top < rows; top += kBand) {
    const int64_t height = HWY_MIN(kBand, rows - top);
    const T* source = from + top * taps.read_length;
    T* target = to + top * taps.written_length;
    for (int64_t row = 0; reads_short && row < height; ++row) {
      hn::StoreU(load_first_elements(D(), source + row * taps.read_length, taps.read_length), D(),
                 sources + row * kLanes);
    }
    mix_long_lanes(writes_short ? results : target, reads_short ? sources : source, widened,
                   height);
    for (int64_t row = 0; writes_short && row < height; ++row) {
      store_first_elements(D(), hn::LoadU(D(), results + row * kLanes),
                           target + row * taps.written_length, taps.written_length);
    }
  }
}

/// The taps of a vector of points along one axis. Pixels are counted in floats, so that a tap in
/// the zeros can be at minus infinity, which stays so when the axes are added.
template <class D, class T = hn::TFromD<D>, class V = hn::Vec<D>>
class AxisLocator {
 public:
  HWY_INLINE AxisLocator(const GridGeometry& geometry, GridInterpolation interpolation, int axis,
                         bool wants_slopes)
      : interpolation_(interpolation),
        padding_(geometry.padding),
        wants_slopes_(wants_slopes),
        last_(all(static_cast<double>(geometry.axes[axis].size - 1))),
        stride_(all(static_cast<double>(geometry.axes[axis].stride))),
        centre_(all(geometry.axes[axis].centre)),
        scale_(all(geometry.axes[axis].scale)) {}

  /// Calls `visit(tap, offset, weight)`.
  template <class Visit>
  HWY_INLINE void for_each_tap(V coordinate, const Visit& visit) const {
    Position at{hn::MulAdd(coordinate, scale_, centre_), scale_};
    const bool is_cubic = interpolation_ == GridInterpolation::Cubic;
    at = is_cubic || padding_ == GridPadding::Zeros ? made_finite(at) : brought_inside(at);
    if (interpolation_ == GridInterpolation::Nearest) {
      return visit(0, offset_of(hn::Round(at.value)), all(1));
    }
    const V first = hn::Floor(at.value);
    const V fraction = hn::Sub(at.value, first);
    if (!is_cubic) {
      visit(0, offset_of(first), wants_slopes_ ? hn::Neg(at.slope) : hn::Sub(all(1), fraction));
      return visit(1, offset_of(hn::Add(first, all(1))), wants_slopes_ ? at.slope : fraction);
    }
#pragma GCC unroll 1
    for (int tap = 0; tap < GridGeometry::kMaxTaps; ++tap) {
      V index = hn::Add(first, all(tap - 1));
      if (padding_ != GridPadding::Zeros) index = hn::Floor(brought_inside({index, scale_}).value);
      visit(tap, offset_of(index), cubic_weight(tap, fraction, at.slope));
    }
  }

 private:
  struct Position {
    V value;
    V slope;  // by the grid's coordinate
  };

  static HWY_INLINE V all(double value) { return hn::Set(D(), static_cast<T>(value)); }

  /// NaN goes to `low`.
  static HWY_INLINE Position clamped(Position at, V low, V high) {
    const auto is_above = hn::Gt(at.value, low);
    return {hn::Min(hn::IfThenElse(is_above, at.value, low), high),
            hn::IfThenElseZero(hn::And(is_above, hn::Lt(at.value, high)), at.slope)};
  }

  HWY_INLINE Position made_finite(Position at) const {
    // Unless the image is mirrored, nothing changes once the last tap has left it.
    if (padding_ != GridPadding::Reflection) return clamped(at, all(-3), hn::Add(last_, all(3)));
    const auto is_finite = hn::IsFinite(at.value);
    return {hn::IfThenElseZero(is_finite, at.value), hn::IfThenElseZero(is_finite, at.slope)};
  }

  HWY_INLINE Position brought_inside(Position at) const {
    if (padding_ == GridPadding::Reflection) {
      // The signed distance to the nearest image of the first mirror.
      const V mirror = hn::Sub(centre_, scale_);
      const V period = hn::Mul(scale_, all(4));
      const V distance = hn::Sub(at.value, mirror);
      const V rest = hn::NegMulAdd(hn::Round(hn::Div(distance, period)), period, distance);
      at = {hn::Add(mirror, hn::Abs(rest)), hn::CopySignToAbs(at.slope, rest)};
    }
    return clamped(at, all(0), last_);
  }

  HWY_INLINE V offset_of(V index) const {
    const auto is_inside = hn::And(hn::Ge(index, all(0)), hn::Le(index, last_));
    return hn::IfThenElse(is_inside, hn::Mul(index, stride_), hn::Neg(hn::Inf(D())));
  }

  /// Keys' kernel, whose second two taps are the first two seen from the other side.
  HWY_INLINE V cubic_weight(int tap, V fraction, V slope) const {
    constexpr double kA = kCubicSharpness;
    static constexpr double kOuter[] = {kA, -2 * kA, kA, 0};
    static constexpr double kInner[] = {kA + 2, -kA - 3, 0, 1};
    const double* const factors = tap == 1 || tap == 2 ? kInner : kOuter;
    const V t = tap < 2 ? fraction : hn::Sub(all(1), fraction);
    if (wants_slopes_) {
      const V linear = hn::MulAdd(all(3 * factors[0]), t, all(2 * factors[1]));
      return hn::Mul(hn::MulAdd(linear, t, all(factors[2])), tap < 2 ? slope : hn::Neg(slope));
    }
    const V linear = hn::MulAdd(all(factors[0]), t, all(factors[1]));
    return hn::MulAdd(hn::MulAdd(linear, t, all(factors[2])), t, all(factors[3]));
  }

  GridInterpolation interpolation_;
  GridPadding padding_;
  bool wants_slopes_;
  V last_;
  V stride_;
  V centre_;
  V scale_;
};

template <class T, class D = hn::ScalableTag<T>>
HWY_NOINLINE void locate(PointBlock<T>& block, const GridGeometry& geometry, int slope_axis) {
  const D d;
  const hn::RebindToSigned<D> di;
  constexpr int64_t kLanes = kLanesOf<D>;
  const int64_t count = block.count;
  HWY_ALIGN T offsets[kMaxSpatialDims][GridGeometry::kMaxTaps][kBlockPoints];
  HWY_ALIGN T weights[kMaxSpatialDims][GridGeometry::kMaxTaps][kBlockPoints];
#pragma GCC unroll 1
  for (int axis = 0; axis < geometry.dims; ++axis) {
    const AxisLocator<D> locator(geometry, geometry.interpolation, axis, axis == slope_axis);
    for (int64_t i = 0; i < count; i += kLanes) {
      locator.for_each_tap(hn::Load(d, block.coordinates[axis] + i),
                           [&](int tap, hn::Vec<D> offset, hn::Vec<D> weight) HWY_ATTR {
                             hn::Store(offset, d, offsets[axis][tap] + i);
                             hn::Store(weight, d, weights[axis][tap] + i);
                           });
    }
  }

  const bool has_depth = geometry.dims == 3;
  block.corners = geometry.corners;
  for (int corner = 0; corner < geometry.corners; ++corner) {
    const int x = corner % geometry.taps;
    const int y = corner / geometry.taps % geometry.taps;
    const int z = corner / geometry.taps / geometry.taps;
    for (int64_t i = 0; i < count; i += kLanes) {
      auto offset = hn::Add(hn::Load(d, offsets[0][x] + i), hn::Load(d, offsets[1][y] + i));
      auto weight = hn::Mul(hn::Load(d, weights[0][x] + i), hn::Load(d, weights[1][y] + i));
      if (has_depth) {
        offset = hn::Add(offset, hn::Load(d, offsets[2][z] + i));
        weight = hn::Mul(weight, hn::Load(d, weights[2][z] + i));
      }
      hn::Store(hn::ConvertTo(di, hn::Max(offset, hn::Set(d, -1))), di, block.pixels[corner] + i);
      hn::Store(weight, d, block.weights[corner] + i);
    }
  }
}

/// A negative pixel gives 0.
template <class D, class T, class Indices>
HWY_INLINE hn::Vec<D> gather_pixels(D d, const T* plane, Indices pixels) {
  const auto is_outside = hn::Lt(pixels, hn::Zero(hn::RebindToSigned<D>()));
  return hn::IfThenZeroElse(hn::RebindMask(d, is_outside),
                            hn::GatherIndex(d, plane, hn::IfThenZeroElse(is_outside, pixels)));
}

/// With few channels, the trip of the corners through memory would cost half as much as the
/// gathers.
template <GridInterpolation kInterpolation, class T, class D = hn::ScalableTag<T>>
HWY_NOINLINE void sample_planes_in_registers(T* to, int64_t to_stride, const T* image,
                                             const PointBlock<T>& block,
                                             const GridGeometry& geometry) {
  constexpr int kTaps = kInterpolation == GridInterpolation::Linear ? 2 : 1;
  const D d;
  const hn::RebindToSigned<D> di;
  const AxisLocator<D> across(geometry, kInterpolation, 0, false);
  const AxisLocator<D> down(geometry, kInterpolation, 1, false);
  const int64_t count = block.count;
  const int64_t channels = geometry.channels;
  const int64_t plane = geometry.pixels;
  for (int64_t i = 0; i < count; i += kLanesOf<D>) {
    hn::Vec<D> offsets[2][kTaps];
    hn::Vec<D> weights[2][kTaps];
    const auto keep = [&](int axis) HWY_ATTR {
      return [&, axis](int tap, hn::Vec<D> offset, hn::Vec<D> weight) HWY_ATTR {
        offsets[axis][tap] = offset;
        weights[axis][tap] = weight;
      };
    };
    across.for_each_tap(hn::Load(d, block.coordinates[0] + i), keep(0));
    down.for_each_tap(hn::Load(d, block.coordinates[1] + i), keep(1));
    for (int64_t channel = 0; channel < channels; ++channel) {
      auto sum = hn::Zero(d);
      for (int y = 0; y < kTaps; ++y) {
        for (int x = 0; x < kTaps; ++x) {
          const auto offset = hn::Max(hn::Add(offsets[0][x], offsets[1][y]), hn::Set(d, -1));
          sum =
              hn::MulAdd(hn::Mul(weights[0][x], weights[1][y]),
                         gather_pixels(d, image + channel * plane, hn::ConvertTo(di, offset)), sum);
        }
      }
      hn::StoreU(sum, d, to + channel * to_stride + i);
    }
  }
}

template <class T, class D = hn::ScalableTag<T>>
void sample_planes(T* to, int64_t to_stride, const T* image, PointBlock<T>& block,
                   const GridGeometry& geometry, int slope_axis) {
  if constexpr (hwy::IsSame<T, float>()) {
    if (geometry.dims == 2 && geometry.channels <= kChannelStep && slope_axis == kNoSlope) {
      if (geometry.interpolation == GridInterpolation::Linear) {
        return sample_planes_in_registers<GridInterpolation::Linear>(to, to_stride, image, block,
                                                                     geometry);
      }
      if (geometry.interpolation == GridInterpolation::Nearest) {
        return sample_planes_in_registers<GridInterpolation::Nearest>(to, to_stride, image, block,
                                                                      geometry);
      }
    }
  }
  const D d;
  const hn::RebindToSigned<D> di;
  locate(block, geometry, slope_axis);
  for (int64_t channel = 0; channel < geometry.channels; ++channel) {
    const T* const plane = image + channel * geometry.pixels;
    for (int64_t i = 0; i < block.count; i += kLanesOf<D>) {
      auto sum = hn::Zero(d);
#pragma GCC unroll 1
      for (int corner = 0; corner < block.corners; ++corner) {
        sum = hn::MulAdd(hn::Load(d, block.weights[corner] + i),
                         gather_pixels(d, plane, hn::Load(di, block.pixels[corner] + i)), sum);
      }
      hn::StoreU(sum, d, to + channel * to_stride + i);
    }
  }
}

/// The sum over a point's corners, of which there are 1 or a multiple of 4.
template <class D, class T, class Locate>
HWY_INLINE hn::Vec<D> blend_corners(D d, const PointBlock<T>& block, int corners, int64_t point,
                                    const Locate& source_of) {
  if (corners == 1) return hn::LoadU(d, source_of(0));
  auto sum = hn::Zero(d);
#pragma GCC unroll 1
  for (int first = 0; first < corners; first += 4) {
    for (int i = 0; i < 4; ++i) {
      sum = hn::MulAdd(hn::Set(d, block.weights[first + i][point]),
                       hn::LoadU(d, source_of(first + i)), sum);
    }
  }
  return sum;
}

template <class T, class D = hn::CappedTag<T, kChannelStep>>
void sample_short_pixels(T* to, const T* image, const PointBlock<T>& block, int64_t channels) {
  const int64_t count = block.count;
  // The loads may miss the cache, and the fewer instructions lie between them, the more overlap.
  const auto write = [&](auto corners, const T* from, T* target) HWY_ATTR {
    for (int64_t point = 0; point < count; ++point, target += channels) {
      const auto source_of = [&](int corner) {
        return from + block.pixels[corner][point] * channels;
      };
      hn::StoreU(blend_corners(D(), block, corners, point, source_of), D(), target);
    }
  };
  // The last channels go first, so that what they write past their pixel is replaced.
  for (int64_t start = (channels - 1) / kLanesOf<D> * kLanesOf<D>; start >= 0;
       start -= kLanesOf<D>) {
    if (block.corners == 4) {
      write(std::integral_constant<int, 4>(), image + start, to + start);
    } else {
      write(block.corners, image + start, to + start);
    }
  }
}

template <class T, class D = hn::ScalableTag<T>>
void sample_long_pixels(T* to, const T* image, const T* zeros, const PointBlock<T>& block,
                        int64_t channels) {
  const int corners = block.corners;
  const int64_t count = block.count;
  for (int64_t point = 0; point < count; ++point, to += channels) {
    const T* sources[GridGeometry::kMaxCorners];
#pragma GCC unroll 1
    for (int corner = 0; corner < corners; ++corner) {
      const int64_t pixel = block.pixels[corner][point];
      sources[corner] = pixel < 0 ? zeros : image + pixel * channels;
    }
    for (int64_t i = 0; i < channels; i += kLanesOf<D>) {
      const int64_t start = HWY_MIN(i, channels - kLanesOf<D>);
      const auto source_of = [&](int corner) { return sources[corner] + start; };
      hn::StoreU(blend_corners(D(), block, corners, point, source_of), D(), to + start);
    }
  }
}

template <class T, class D = hn::CappedTag<double, kChannelStep>>
void spread_pixels(double* image, const double* grads, const PointBlock<T>& block,
                   int64_t channels) {
  const D d;
  const int corners = block.corners;
  const int64_t count = block.count;
  for (int64_t point = 0; point < count; ++point, grads += channels) {
#pragma GCC unroll 1
    for (int corner = 0; corner < corners; ++corner) {
      const int64_t pixel = block.pixels[corner][point];
      if (pixel < 0) continue;
      double* const totals = image + pixel * channels;
      const auto weight = hn::Set(d, static_cast<double>(block.weights[corner][point]));
      for (int64_t i = 0; i < channels; i += kLanesOf<D>) {
        hn::StoreU(hn::MulAdd(weight, hn::LoadU(d, grads + i), hn::LoadU(d, totals + i)), d,
                   totals + i);
      }
    }
  }
}

template <class T>
ResampleLoops<T> loops_for() {
  return {kLanesOf<hn::ScalableTag<T>>,
          mix_pixels<T>,
          mix_lanes<T>,
          locate<T>,
          sample_planes<T>,
          sample_short_pixels<T>,
          sample_long_pixels<T>,
          spread_pixels<T>};
}

ResampleLoops<float> float_loops() { return loops_for<float>(); }
ResampleLoops<double> double_loops() { return loops_for<double>(); }

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(float_loops);
HWY_EXPORT(double_loops);

template <class T>
ResampleLoops<T> ResampleLoops<T>::best() {
  if constexpr (std::is_same_v<T, float>) {
    return HWY_DYNAMIC_DISPATCH(float_loops)();
  } else {
    return HWY_DYNAMIC_DISPATCH(double_loops)();
  }
}

template struct ResampleLoops<float>;
template struct ResampleLoops<double>;

}  // namespace opsmith::cpu
#endif
