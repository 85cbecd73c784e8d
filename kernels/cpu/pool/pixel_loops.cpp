#include <opsmith/kernels/cpu/pool/pixel_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/pool/pixel_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/support/runs-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

template <class T>
using Tag = hn::CappedTag<T, kTileChannels>;

using Spans = WindowSpans::Lists;
using Window = std::array<WindowSpan, kMaxSpatialDims>;

/// Calls `visit(pixel)` with the number of each pixel of a window, in order.
template <class Visit>
HWY_INLINE void for_each_tap(const WindowAxes& axes, const Window& window, const Visit& visit) {
  const auto& [depth, height, width] = axes;
  const auto& [planes, rows, columns] = window;
  for (int64_t z = 0; z < planes.count; ++z) {
    const int64_t top = (planes.first + z * depth.dilation) * height.input + rows.first;
    for (int64_t y = 0; y < rows.count; ++y) {
      const int64_t left = (top + y * height.dilation) * width.input + columns.first;
      for (int64_t x = 0; x < columns.count; ++x) {
        visit(left + x * width.dilation);
      }
    }
  }
}

/// Calls `visit(offset, window)` for each window, with the offset of its own pixel.
template <class T, class Visit>
HWY_INLINE void for_each_window(const WindowTile<T>& tile, const Spans& spans, const Visit& visit) {
  int64_t offset = 0;
  for (int64_t z = 0; z < tile.axes[0].output; ++z) {
    for (int64_t y = 0; y < tile.axes[1].output; ++y) {
      for (int64_t x = 0; x < tile.axes[2].output; ++x, offset += tile.channels) {
        visit(offset, Window{spans[0][z], spans[1][y], spans[2][x]});
      }
    }
  }
}

/// Calls `visit(place, offset, window)` for each vector of channels of each window.
template <class T, class Visit>
HWY_INLINE void for_each_vector_of_windows(const WindowTile<T>& tile, const Spans& spans,
                                           const Visit& visit) {
  for_each_vector(Tag<T>(), tile.channels, [&](auto place) HWY_ATTR {
    for_each_window(tile, spans, [&](int64_t offset, const Window& window) HWY_ATTR {
      visit(place, offset, window);
    });
  });
}

template <class T>
using PixelTag = hn::RebindToSigned<Tag<T>>;

/// Numbers may wrap, which still tells the pixels of a window apart.
template <class T>
HWY_INLINE hn::Vec<PixelTag<T>> pixel_lanes(int64_t pixel) {
  return hn::Set(PixelTag<T>(), static_cast<hn::TFromD<PixelTag<T>>>(pixel));
}

template <class T>
struct Maxima {
  // GCC gives an implicit constructor no SIMD target, so it could not call those of NEON vectors.
  HWY_INLINE Maxima() {}  // NOLINT(modernize-use-equals-default)

  hn::Vec<Tag<T>> values;
  hn::Vec<PixelTag<T>> pixels;
};

/// For neighbouring vectors of channels, which share the walk through the window.
template <class T, size_t kVectors, class Place>
HWY_INLINE void choose(const WindowTile<T>& tile, const Window& window, Place place,
                       hn::Vec<Tag<T>> lowest, Maxima<T> (&maxima)[kVectors]) {
  const Tag<T> d;
  const auto& [planes, rows, columns] = window;
  const bool is_empty = planes.count == 0 || rows.count == 0 || columns.count == 0;
  const int64_t first =
      is_empty
          ? -1
          : (planes.first * tile.axes[1].input + rows.first) * tile.axes[2].input + columns.first;
  for (Maxima<T>& each : maxima) {
    each.values = lowest;
    each.pixels = pixel_lanes<T>(first);
  }
  for_each_tap(tile.axes, window, [&](int64_t pixel) HWY_ATTR {
    const T* const from = tile.input + (pixel - tile.first_pixel) * tile.channels;
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      const auto value = place.load(d, from + v * hn::Lanes(d));
      auto wins = hn::Gt(value, maxima[v].values);
      if constexpr (hwy::IsFloat<T>()) wins = hn::Or(wins, hn::IsNaN(value));
      maxima[v].values = hn::IfThenElse(wins, value, maxima[v].values);
      maxima[v].pixels = hn::IfThenElse(hn::RebindMask(PixelTag<T>(), wins), pixel_lanes<T>(pixel),
                                        maxima[v].pixels);
    }
  });
}

template <class T>
void find_maxima_of(void* values, void* places, const WindowTile<void>& given, const Spans& spans,
                    Scalar lowest) {
  constexpr size_t kGroup = 4;
  const Tag<T> d;
  const WindowTile<T> tile{nullptr, static_cast<const T*>(given.input), given.channels, given.axes,
                           given.first_pixel};
  const auto channels = static_cast<size_t>(tile.channels);
  const auto start = hn::Set(d, lowest.to<T>());
  for_each_window(tile, spans, [&](int64_t offset, const Window& window) HWY_ATTR {
    const auto find = [&](auto place, auto& maxima) HWY_ATTR {
      choose(tile, window, place, start, maxima);
      for (size_t v = 0; v < std::size(maxima); ++v) {
        const size_t at = offset + v * hn::Lanes(d);
        place.store(d, maxima[v].values, static_cast<T*>(values) + at);
        place.store(d, hn::BitCast(d, maxima[v].pixels), static_cast<T*>(places) + at);
      }
    };
    size_t channel = 0;
    if constexpr (hwy::IsSame<T, float>()) {
      for (; channel + kGroup * hn::Lanes(d) <= channels; channel += kGroup * hn::Lanes(d)) {
        Maxima<T> group[kGroup];
        find(WholeVector{channel}, group);
      }
    }
    Maxima<T> single[1];
    for (; channel + hn::Lanes(d) <= channels; channel += hn::Lanes(d)) {
      find(WholeVector{channel}, single);
    }
    if (channel < channels) find(PartVector{channel, channels - channel}, single);
  });
}

void find_maxima_in(DType dtype, void* largest, void* places, const WindowTile<void>& tile,
                    const Spans& spans, Scalar lowest) {
  if (dtype == DType::Float32) return find_maxima_of<float>(largest, places, tile, spans, lowest);
  if (dtype == DType::Float64) return find_maxima_of<double>(largest, places, tile, spans, lowest);
  find_maxima_of<int64_t>(largest, places, tile, spans, lowest);
}

template <class T>
void spread_maxima(T* out, const WindowTile<T>& given, const Spans& spans) {
  const Tag<T> d;
  const WindowTile<T> tile = given;  // which no store can change
  for_each_vector_of_windows(
      tile, spans, [&](auto place, int64_t offset, const Window& window) HWY_ATTR {
        Maxima<T> maxima[1];
        choose(tile, window, place, hn::Neg(hn::Inf(d)), maxima);
        const auto grad = place.load(d, tile.grad + offset);
        for_each_tap(tile.axes, window, [&](int64_t pixel) HWY_ATTR {
          const auto is_chosen = hn::RebindMask(d, hn::Eq(pixel_lanes<T>(pixel), maxima[0].pixels));
          T* const to = out + pixel * tile.channels;
          place.store(d, hn::Add(place.load(d, to), hn::IfThenElseZero(is_chosen, grad)), to);
        });
      });
}

template <class T>
void spread_means(T* out, const WindowTile<T>& given, const Spans& spans, int64_t divisor,
                  bool counts_padding) {
  const Tag<T> d;
  const WindowTile<T> tile = given;
  for_each_vector_of_windows(
      tile, spans, [&](auto place, int64_t offset, const Window& window) HWY_ATTR {
        const auto& [planes, rows, columns] = window;
        const int64_t size = counts_padding
                                 ? planes.padded_count * rows.padded_count * columns.padded_count
                                 : planes.count * rows.count * columns.count;
        const auto share = hn::Div(place.load(d, tile.grad + offset),
                                   hn::Set(d, static_cast<T>(divisor != 0 ? divisor : size)));
        for_each_tap(tile.axes, window, [&](int64_t pixel) HWY_ATTR {
          T* const to = out + pixel * tile.channels;
          place.store(d, hn::Add(place.load(d, to), share), to);
        });
      });
}

template <class T>
void correlate(T* taps, const WindowTile<T>& tile) {
  const Tag<T> d;
  const WindowAxis height = tile.axes[1];
  const WindowAxis width = tile.axes[2];
  const int64_t channels = tile.channels;
  for (int64_t tap = 0; tap < height.kernel * width.kernel; ++tap) {
    const IndexRange rows = height.windows_inside(tap / width.kernel);
    const IndexRange columns = width.windows_inside(tap % width.kernel);
    const int64_t left = width.index(columns.begin, tap % width.kernel);
    for_each_vector(d, channels, [&](auto place) HWY_ATTR {
      auto total = hn::Zero(d);
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        const int64_t window = y * width.output + columns.begin;
        const int64_t pixel = height.index(y, tap / width.kernel) * width.input + left;
        auto sum = hn::Zero(d);
        for (int64_t x = 0; x < columns.size(); ++x) {
          sum = hn::MulAdd(place.load(d, tile.grad + (window + x) * channels),
                           place.load(d, tile.input + (pixel + x * width.stride) * channels), sum);
        }
        total = hn::Add(total, sum);
      }
      place.store(d, total, taps + tap * channels);
    });
  }
}

template <class T>
WindowBackwardLoops<T> loops_for() {
  return {spread_maxima<T>, spread_means<T>, correlate<T>};
}

WindowBackwardLoops<float> float_loops() { return loops_for<float>(); }
WindowBackwardLoops<double> double_loops() { return loops_for<double>(); }

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(float_loops);
HWY_EXPORT(double_loops);
HWY_EXPORT(find_maxima_in);

WindowSpans::WindowSpans(const PoolGeometry& geometry) {
  for (size_t axis = 0; axis < kMaxSpatialDims; ++axis) {
    spans_[axis].resize(geometry.axes()[axis].output);
    for (int64_t window = 0; window < std::ssize(spans_[axis]); ++window) {
      spans_[axis][window] = geometry.span(axis, window);
    }
  }
}

void find_maxima(DType dtype, void* largest, void* places, const WindowTile<void>& tile,
                 const WindowSpans::Lists& spans, Scalar lowest) {
  HWY_DYNAMIC_DISPATCH(find_maxima_in)(dtype, largest, places, tile, spans, lowest);
}

template <class T>
WindowBackwardLoops<T> WindowBackwardLoops<T>::best() {
  if constexpr (std::is_same_v<T, float>) {
    return HWY_DYNAMIC_DISPATCH(float_loops)();
  } else {
    return HWY_DYNAMIC_DISPATCH(double_loops)();
  }
}

template struct WindowBackwardLoops<float>;
template struct WindowBackwardLoops<double>;

}  // namespace opsmith::cpu
#endif
