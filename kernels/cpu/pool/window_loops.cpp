#include <opsmith/kernels/cpu/pool/window_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/pool/window_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/math/basic-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

/// Neighbouring outputs whose windows have one shape: the channels of a pixel, or part of a row.
/// Offsets and steps count elements.
struct Sweep {
  WindowOp op;
  const void* input;
  Lanes lanes;
  int64_t channel;      // of the first output
  int64_t window_step;  // from one output's window to the next
  int64_t tap_steps[kMaxSpatialDims] = {};
  int64_t weight_steps[kMaxSpatialDims] = {};

  int64_t count = 0;
  int64_t first_input = 0;
  int64_t first_weight = 0;
  int64_t taps[kMaxSpatialDims] = {};
  int64_t divisor = 1;
};

/// Lanes that are 1 or 2 elements apart. Nothing past the last of them is read.
template <class D>
HWY_INLINE hn::Vec<D> load_spaced(D d, const hn::TFromD<D>* from, int64_t step) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    if (step == 2) {
      const auto low = hn::LoadU(d, from);
      const auto high = hn::LoadU(d, from + hn::Lanes(d) - 1);
      return hn::ConcatLowerLower(d, hn::ConcatOdd(d, high, high), hn::ConcatEven(d, low, low));
    }
  }
#endif
  (void)step;
  return hn::LoadU(d, from);
}

/// A weight or bias for each lane.
template <class D>
HWY_INLINE hn::Vec<D> load_for_channels(D d, const Sweep& sweep, const hn::TFromD<D>* first,
                                        int64_t lane) {
  return sweep.lanes == Lanes::Channels ? hn::LoadU(d, first + lane) : hn::Set(d, *first);
}

template <Fold kFold, class D>
HWY_INLINE hn::Vec<D> initial_value(D d, const Sweep& sweep, int64_t lane) {
  using T = hn::TFromD<D>;
  if constexpr (kFold == Fold::Maximum && hwy::IsFloat<T>()) {
    return hn::Set(d, static_cast<T>(-__builtin_inf()));
  } else if constexpr (kFold == Fold::Maximum) {
    return hn::Set(d, sweep.op.lowest);
  } else if (kFold == Fold::WeightedSum && sweep.op.bias != nullptr) {
    return load_for_channels(d, sweep, static_cast<const T*>(sweep.op.bias) + sweep.channel, lane);
  } else {
    return hn::Zero(d);
  }
}

/// Takes kVectors vectors of outputs at a time, so that their latencies overlap. Those that would
/// pass the end move back and repeat some work.
template <Fold kFold, int64_t kVectors, class D, class T>
HWY_INLINE void fold_vectors(D d, const Sweep& sweep, T* HWY_RESTRICT out) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const auto* input = static_cast<const T*>(sweep.input);
  const auto* weights = static_cast<const T*>(sweep.op.weights);
  for (int64_t first = 0; first < sweep.count; first += kVectors * kLanes) {
    int64_t lanes[kVectors];
    hn::Vec<D> totals[kVectors];
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) {
      lanes[v] = HWY_MIN(first + v * kLanes, sweep.count - kLanes);
      totals[v] = initial_value<kFold>(d, sweep, lanes[v]);
    }

    for (int64_t z = 0; z < sweep.taps[0]; ++z) {
      for (int64_t y = 0; y < sweep.taps[1]; ++y) {
        int64_t tap = sweep.first_input + z * sweep.tap_steps[0] + y * sweep.tap_steps[1];
        int64_t weight = sweep.first_weight + z * sweep.weight_steps[0] + y * sweep.weight_steps[1];
        for (int64_t x = 0; x < sweep.taps[2]; ++x) {
#pragma GCC unroll 4
          for (int64_t v = 0; v < kVectors; ++v) {
            const auto values =
                load_spaced(d, input + tap + lanes[v] * sweep.window_step, sweep.window_step);
            if constexpr (kFold == Fold::Maximum) {
              totals[v] = math::maximum(d, totals[v], values);
            } else if constexpr (kFold == Fold::Mean) {
              totals[v] = hn::Add(totals[v], values);
            } else {
              const auto factors = load_for_channels(d, sweep, weights + weight, lanes[v]);
              totals[v] = hn::MulAdd(values, factors, totals[v]);
            }
          }
          tap += sweep.tap_steps[2];
          weight += sweep.weight_steps[2];
        }
      }
    }

#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) {
      if constexpr (kFold == Fold::Mean && hwy::IsFloat<T>()) {
        totals[v] = hn::Div(totals[v], hn::Set(d, static_cast<T>(sweep.divisor)));
      }
      hn::StoreU(totals[v], d, out + lanes[v]);
    }
  }
}

template <Fold kFold, class T>
void fold_sweep(const Sweep& sweep, void* out_data) {
  auto* out = static_cast<T*>(out_data);
  const hn::ScalableTag<T> d;
  if (sweep.count >= static_cast<int64_t>(hn::Lanes(d))) {
    fold_vectors<kFold, 4>(d, sweep, out);
  } else {
    fold_vectors<kFold, 1>(hn::CappedTag<T, 1>(), sweep, out);
  }
  if constexpr (kFold == Fold::Mean && !hwy::IsFloat<T>()) {
    for (int64_t i = 0; i < sweep.count; ++i) {
      // Dividing the lowest integer by -1 would trap.
      out[i] = sweep.divisor == -1 ? static_cast<T>(0 - static_cast<uint64_t>(out[i]))
                                   : out[i] / sweep.divisor;
    }
  }
}

template <class T>
auto* sweep_loop_for(Fold fold) {
  if constexpr (hwy::IsFloat<T>()) {
    if (fold == Fold::WeightedSum) return &fold_sweep<Fold::WeightedSum, T>;
  }
  return fold == Fold::Maximum ? &fold_sweep<Fold::Maximum, T> : &fold_sweep<Fold::Mean, T>;
}

auto* sweep_loop(Fold fold, DType dtype) {
  if (dtype == DType::Float32) return sweep_loop_for<float>(fold);
  return dtype == DType::Float64 ? sweep_loop_for<double>(fold) : sweep_loop_for<int64_t>(fold);
}

void fold_tile_loop(const WindowTile& tile, const PoolGeometry& geometry, const WindowOp& op,
                    int64_t all_channels) {
  const auto loop = sweep_loop(op.fold, tile.out.dtype);
  const WindowAxes& axes = geometry.axes();
  const auto& [channels, depth, height, width] = tile.out.box;
  const bool by_columns = tile.lanes == Lanes::Columns;
  const IndexRange unclipped{axes[2].windows_inside(0).begin,
                             axes[2].windows_inside(axes[2].kernel - 1).end};

  Sweep sweep{.op = op,
              .input = tile.input.data,
              .lanes = tile.lanes,
              .channel = channels.begin,
              .window_step = by_columns ? axes[2].stride : 1};
  int64_t weight_step = op.fold == Fold::WeightedSum ? all_channels : 0;
  for (size_t axis = kMaxSpatialDims; axis-- > 0; weight_step *= axes[axis].kernel) {
    const bool has_second_tap = axes[axis].dilation < axes[axis].input;
    sweep.tap_steps[axis] = has_second_tap ? axes[axis].dilation * tile.input.strides[1 + axis] : 0;
    sweep.weight_steps[axis] = weight_step;
  }

  // What the windows along the axes so far contribute to a sweep.
  struct Place {
    int64_t input;
    int64_t weight;
    int64_t out;
    int64_t size;
  };
  const auto enter = [&](const Place& outer, size_t axis, int64_t window) HWY_ATTR {
    const WindowSpan span = geometry.span(axis, window);
    const size_t dim = 1 + axis;
    const int64_t index = span.count == 0 ? 0 : span.first - tile.input.box[dim].begin;
    sweep.taps[axis] = span.count;
    return Place{outer.input + index * tile.input.strides[dim],
                 outer.weight + span.first_tap * sweep.weight_steps[axis],
                 outer.out + (window - tile.out.box[dim].begin) * tile.out.strides[dim],
                 outer.size * (op.counts_padding ? span.padded_count : span.count)};
  };

  for (int64_t z = depth.begin; z < depth.end; ++z) {
    const Place plane = enter({0, channels.begin, 0, 1}, 0, z);
    for (int64_t y = height.begin; y < height.end; ++y) {
      const Place row = enter(plane, 1, y);
      for (int64_t x = width.begin; x < width.end; x += by_columns ? sweep.count : 1) {
        const Place place = enter(row, 2, x);
        sweep.count = channels.size();
        if (by_columns && x >= unclipped.begin && x < unclipped.end) {
          sweep.count = HWY_MIN(unclipped.end, width.end) - x;
        }
        sweep.first_input = place.input;
        sweep.first_weight = place.weight;
        sweep.divisor = op.divisor != 0 ? op.divisor : place.size;
        loop(sweep, static_cast<char*>(tile.out.data) + place.out * element_size(tile.out.dtype));
      }
    }
  }
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(fold_tile_loop);

void fold_tile(const WindowTile& tile, const PoolGeometry& geometry, const WindowOp& op,
               int64_t channels) {
  HWY_DYNAMIC_DISPATCH(fold_tile_loop)(tile, geometry, op, channels);
}

}  // namespace opsmith::cpu
#endif
