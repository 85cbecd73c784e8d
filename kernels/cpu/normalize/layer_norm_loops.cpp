#include <opsmith/kernels/cpu/normalize/layer_norm_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/normalize/layer_norm_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/normalize/moments-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

// The moments of several short rows are taken together, so that their latencies overlap.
constexpr size_t kMaxGroupRows = 8;
constexpr size_t kGroupElements = 1024;

/// `(x - center - offset) * scale` has mean 0 and variance 1. Far from zero, one number of type T
/// could not hold the mean closely enough.
template <class T>
struct Standardizer {
  T center;
  T offset;
  T scale;
};

template <class In>
HWY_INLINE Moments without_mean(Moments about_zero, const In* row, size_t length) {
  if (!about_zero.is_finite()) about_zero = wide_moments_about(0, {row, dtype_of<In>}, length);
  return {0, 0, about_zero.mean_square};
}

/// `input` points to row `first`.
template <class In, class T>
HWY_NOINLINE void measure_group(const In* input, const LayerNormRows& rows, size_t first,
                                size_t group, Standardizer<T>* standardizers) {
  const size_t length = rows.length;
  Moments about_zero[kMaxGroupRows];
  for (size_t k = 0; k < group; ++k) {
    about_zero[k] = moments_about(0, input + k * length, length);
  }
  for (size_t k = 0; k < group; ++k) {
    const In* row = input + k * length;
    const Moments moments = rows.subtracts_mean ? stable_moments(about_zero[k], row, length)
                                                : without_mean(about_zero[k], row, length);
    const double scale = moments.inverse_deviation(rows.eps);
    standardizers[k] = {static_cast<T>(moments.center), static_cast<T>(moments.offset),
                        static_cast<T>(scale)};
    if (rows.means != nullptr) rows.means[first + k] = moments.mean();
    if (rows.scales != nullptr) rows.scales[first + k] = scale;
  }
}

template <class In, class Out, class T>
HWY_INLINE void normalize_row(const In* row, const In* next_row, Out* out, size_t length,
                              Standardizer<T> standardizer, const T* weight, const T* bias) {
  const hn::ScalableTag<T> d;
  const auto center = hn::Set(d, standardizer.center);
  const auto offset = hn::Set(d, standardizer.offset);
  const auto scale = hn::Set(d, standardizer.scale);
  const auto normalized = [&](const auto& load) HWY_ATTR {
    auto values = hn::Mul(hn::Sub(hn::Sub(load(row), center), offset), scale);
    if (weight != nullptr) values = hn::Mul(values, load(weight));
    if (bias != nullptr) values = hn::Add(values, load(bias));
    return values;
  };

  size_t i = 0;
  for (; i + hn::Lanes(d) <= length; i += hn::Lanes(d)) {
    __builtin_prefetch(next_row + i);
    const auto load = [&](const auto* from) HWY_ATTR { return load_elements(d, from + i); };
    store_elements(d, normalized(load), out + i);
  }
  if (i < length) {
    const auto load = [&](const auto* from) HWY_ATTR {
      return load_first_elements(d, from + i, length - i, hn::Zero(d));
    };
    store_first_elements(d, normalized(load), out + i, length - i);
  }
}

template <class In, class Out>
HWY_NOINLINE void normalize_rows(const In* input, Out* out, const LayerNormRows& rows, size_t begin,
                                 size_t end) {
  using T = ComputeType<In>;
  const size_t length = rows.length;
  const auto* weight = static_cast<const T*>(rows.weight);
  const auto* bias = static_cast<const T*>(rows.bias);
  const size_t full_group = HWY_MAX(1, HWY_MIN(kMaxGroupRows, kGroupElements / length));
  Standardizer<T> standardizers[kMaxGroupRows];
  for (size_t first = begin; first < end; first += full_group) {
    const size_t group = HWY_MIN(full_group, end - first);
    measure_group(input + first * length, rows, first, group, standardizers);
    for (size_t k = 0; k < group; ++k) {
      const size_t row = first + k;
      const In* next_row = input + HWY_MIN(row + group, end - 1) * length;
      normalize_row(input + row * length, next_row, out + row * length, length, standardizers[k],
                    weight, bias);
    }
  }
}

void layer_norm_loop(const LayerNormRows& rows, int64_t begin, int64_t end) {
  visit_operands(rows.operands, [&](const auto* input, auto* out) {
    normalize_rows(input, out, rows, begin, end);
  });
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(layer_norm_loop);

void layer_norm_rows(const LayerNormRows& rows, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(layer_norm_loop)(rows, begin, end);
}

}  // namespace opsmith::cpu
#endif
