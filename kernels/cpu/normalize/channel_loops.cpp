#include <opsmith/kernels/cpu/normalize/channel_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/normalize/channel_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/normalize/moments-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kMaxColumns = ChannelTile::kMaxColumns;

/// A Rescale as `(x - center) * scale + shift`. The shift takes up what rounding the center lost.
template <class T>
struct RoundedRescale {
  T center;
  T scale;
  T shift;

  HWY_INLINE explicit RoundedRescale(const Rescale& map)
      : center(static_cast<T>(map.center + map.offset)),
        scale(static_cast<T>(map.scale)),
        shift(static_cast<T>(map.bias - ((map.center - center) + map.offset) * map.scale)) {}
};

/// Calls `visit(index, values)` for each vector of a run. The last is padded with zeros.
template <class D, class In, class Visit>
HWY_INLINE void read_run(D d, const In* run, size_t count, const Visit& visit) {
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    visit(i, load_elements(d, run + i));
  }
  if (i < count) visit(i, load_first_elements(d, run + i, count - i, hn::Zero(d)));
}

/// Writes `map(index, values)` for each vector of a run.
template <class D, class In, class Out, class Map>
HWY_INLINE void map_run(D d, const In* run, Out* out, size_t count, const Map& map) {
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    store_elements(d, map(i, load_elements(d, run + i)), out + i);
  }
  if (i < count) {
    const auto last = load_first_elements(d, run + i, count - i, hn::Zero(d));
    store_first_elements(d, map(i, last), out + i, count - i);
  }
}

template <class In>
HWY_NOINLINE void row_moments(const In* input, ChannelTile tile, Moments* moments) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    const In* run = input + row * tile.pitch;
    moments[row] = stable_moments(moments_about(0, run, tile.columns), run, tile.columns);
  }
}

template <class In>
HWY_NOINLINE void column_moments(const In* input, ChannelTile tile, Moments* moments) {
  using T = ComputeType<In>;
  const hn::ScalableTag<T> d;
  const size_t columns = tile.columns;
  const double share = 1 / static_cast<double>(tile.rows);
  HWY_ALIGN T centers[kMaxColumns];
  HWY_ALIGN T sums[kMaxColumns];
  HWY_ALIGN T squares[kMaxColumns];
  for (size_t i = 0; i < columns; i += hn::Lanes(d)) {
    hn::Store(hn::Zero(d), d, centers + i);
    hn::Store(hn::Zero(d), d, sums + i);
    hn::Store(hn::Zero(d), d, squares + i);
  }

  const auto shares = hn::Set(d, static_cast<T>(share));
  for (int64_t row = 0; row < tile.rows; ++row) {
    read_run(d, input + row * tile.pitch, columns, [&](size_t i, auto values) HWY_ATTR {
      hn::Store(hn::MulAdd(values, shares, hn::Load(d, centers + i)), d, centers + i);
    });
  }
  for (int64_t row = 0; row < tile.rows; ++row) {
    read_run(d, input + row * tile.pitch, columns, [&](size_t i, auto values) HWY_ATTR {
      const auto deviations = hn::Sub(values, hn::Load(d, centers + i));
      hn::Store(hn::Add(deviations, hn::Load(d, sums + i)), d, sums + i);
      hn::Store(hn::MulAdd(deviations, deviations, hn::Load(d, squares + i)), d, squares + i);
    });
  }

  for (size_t i = 0; i < columns; ++i) {
    moments[i] = {centers[i], sums[i] * share, squares[i] * share};
    if (HWY_UNLIKELY(!moments[i].is_finite())) {
      moments[i] = wide_moments({input + i, dtype_of<In>, tile.pitch}, tile.rows);
    }
  }
}

template <class In, class Out>
HWY_NOINLINE void map_rows(const In* input, Out* out, ChannelTile tile, const Rescale* maps) {
  const hn::ScalableTag<ComputeType<In>> d;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const RoundedRescale<ComputeType<In>> map(maps[row]);
    const auto center = hn::Set(d, map.center);
    const auto scale = hn::Set(d, map.scale);
    const auto shift = hn::Set(d, map.shift);
    const int64_t start = row * tile.pitch;
    map_run(d, input + start, out + start, tile.columns, [&](size_t, auto values) HWY_ATTR {
      return hn::MulAdd(hn::Sub(values, center), scale, shift);
    });
  }
}

/// The maps of a tile's columns, padded to whole vectors.
template <class T>
struct ColumnMaps {
  HWY_ALIGN T centers[kMaxColumns];
  HWY_ALIGN T scales[kMaxColumns];
  HWY_ALIGN T shifts[kMaxColumns];

  HWY_NOINLINE ColumnMaps(const Rescale* maps, size_t columns) {
    const size_t padded = hwy::RoundUpTo(columns, hn::Lanes(hn::ScalableTag<T>()));
    for (size_t i = 0; i < padded; ++i) {
      const RoundedRescale<T> map(maps[HWY_MIN(i, columns - 1)]);
      centers[i] = map.center;
      scales[i] = map.scale;
      shifts[i] = map.shift;
    }
  }
};

template <class In, class Out>
HWY_NOINLINE void map_columns(const In* input, Out* out, ChannelTile tile, const Rescale* maps) {
  const hn::ScalableTag<ComputeType<In>> d;
  const ColumnMaps<ComputeType<In>> columns(maps, tile.columns);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t start = row * tile.pitch;
    map_run(d, input + start, out + start, tile.columns, [&](size_t i, auto values) HWY_ATTR {
      const auto deviations = hn::Sub(values, hn::Load(d, columns.centers + i));
      return hn::MulAdd(deviations, hn::Load(d, columns.scales + i),
                        hn::Load(d, columns.shifts + i));
    });
  }
}

void measure_rows_loop(const PackedOperands& operands, const ChannelTile& tile, Moments* moments) {
  visit_operands(operands, [&](const auto* input, auto* /*out*/) {
    row_moments(input + tile.start, tile, moments);
  });
}

void measure_columns_loop(const PackedOperands& operands, const ChannelTile& tile,
                          Moments* moments) {
  visit_operands(operands, [&](const auto* input, auto* /*out*/) {
    column_moments(input + tile.start, tile, moments);
  });
}

void rescale_rows_loop(const PackedOperands& operands, const ChannelTile& tile,
                       const Rescale* maps) {
  visit_operands(operands, [&](const auto* input, auto* out) {
    map_rows(input + tile.start, out + tile.start, tile, maps);
  });
}

void rescale_columns_loop(const PackedOperands& operands, const ChannelTile& tile,
                          const Rescale* maps) {
  visit_operands(operands, [&](const auto* input, auto* out) {
    map_columns(input + tile.start, out + tile.start, tile, maps);
  });
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(measure_rows_loop);
HWY_EXPORT(measure_columns_loop);
HWY_EXPORT(rescale_rows_loop);
HWY_EXPORT(rescale_columns_loop);

void measure_rows(const PackedOperands& operands, const ChannelTile& tile, Moments* moments) {
  HWY_DYNAMIC_DISPATCH(measure_rows_loop)(operands, tile, moments);
}

void measure_columns(const PackedOperands& operands, const ChannelTile& tile, Moments* moments) {
  HWY_DYNAMIC_DISPATCH(measure_columns_loop)(operands, tile, moments);
}

void rescale_rows(const PackedOperands& operands, const ChannelTile& tile, const Rescale* maps) {
  HWY_DYNAMIC_DISPATCH(rescale_rows_loop)(operands, tile, maps);
}

void rescale_columns(const PackedOperands& operands, const ChannelTile& tile, const Rescale* maps) {
  HWY_DYNAMIC_DISPATCH(rescale_columns_loop)(operands, tile, maps);
}

}  // namespace opsmith::cpu
#endif
