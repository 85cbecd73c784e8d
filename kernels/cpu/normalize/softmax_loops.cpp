// Each loop widens a group of lines into scratch memory while it finds their maxima, turns them
// into exponentials there, and scales them on the way out. So memory is read once and written once.
// The log form only sums the exponentials, and shifts the values on the way out.
//
// A line is one row, or one vector's worth of columns. Each step runs over all lines of the group
// before the next begins, which lets the processor overlap the latencies of short ones.
// Unrolling those loops would nearly double the code and gain nothing, so pragmas forbid it.
#include <opsmith/kernels/cpu/normalize/softmax_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/support/scratch.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/normalize/softmax_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/math/exp-inl.h>
#include <opsmith/kernels/cpu/simd/math/log-inl.h>
#include <opsmith/kernels/cpu/support/elements-inl.h>
#include <opsmith/kernels/cpu/support/long_sum-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

using math::detail::constant;
using math::detail::kInfinity;

constexpr size_t kMaxGroupRows = 8;
constexpr size_t kGroupElements = 1024;
constexpr size_t kMaxPrefetchedLength = 16384;  // longer rows would be evicted before their use
constexpr size_t kPrefetchedRows = 8;

/// 2^64 e^x, for x <= 0 or NaN. The factor cancels in the quotient. It keeps every term that can
/// matter a normal number, which saves the two-step scaling of math::exp.
template <class D>
HWY_INLINE hn::Vec<D> magnified_exp(D d, hn::Vec<D> x) {
  using namespace math::detail;
  constexpr int kBias = kExponentBias<D> + 64;
  x = at_least(x, constant(d, -kBias * kLn2));  // where `power` becomes exactly 0
  const auto shift = constant(d, kRoundingShift<D> + kBias);
  const auto shifted_n = hn::MulAdd(x, constant(d, kLog2E), shift);
  const auto n = hn::Sub(shifted_n, shift);
  const auto r = hn::NegMulAdd(n, ln2_low(d), hn::NegMulAdd(n, ln2_high(d), x));
  const auto power = hn::BitCast(d, hn::ShiftLeft<kMantissaBits<D>>(to_bits(d, shifted_n)));
  return hn::MulAdd(expm1_reduced(d, r), power, power);
}

/// What `finish` needs to know of the sum of a line's magnified exponentials.
template <class D>
HWY_INLINE hn::Vec<D> normalizer(D d, hn::Vec<D> sum, SoftmaxForm form) {
  if (form == SoftmaxForm::Plain) return hn::Div(constant(d, 1), sum);
  return math::log(d, hn::Mul(sum, constant(d, 0x1p-64)));
}

template <class V>
HWY_INLINE V finish(V kept, V normalizer, SoftmaxForm form) {
  return form == SoftmaxForm::Plain ? hn::Mul(kept, normalizer) : hn::Sub(kept, normalizer);
}

/// Replaces whole vectors by their exponentials, or in the log form by their exponents, and returns
/// the sum of the exponentials in each lane. This step is bound by arithmetic, so
/// `prefetch(index)` can keep the memory busy meanwhile.
template <class D, class Prefetch>
HWY_INLINE hn::Vec<D> exponentiate(D d, hn::TFromD<D>* line, size_t count, hn::Vec<D> maximum,
                                   SoftmaxForm form, const Prefetch& prefetch) {
  LongSum<D> total(d);
  for (size_t i = 0; i < count;) {
    const size_t block_end = HWY_MIN(count, i + kVectorsPerBlock * hn::Lanes(d));
    auto sum = hn::Zero(d);
    for (; i < block_end; i += hn::Lanes(d)) {
      prefetch(i);
      const auto exponent = hn::Sub(hn::Load(d, line + i), maximum);
      const auto term = magnified_exp(d, exponent);
      hn::Store(form == SoftmaxForm::Plain ? term : exponent, d, line + i);
      sum = hn::Add(sum, term);
    }
    total.add(sum);
  }
  return total.lanes();
}

/// Pads the line to whole vectors with -inf, and returns the maximum in each lane. That may miss a
/// NaN, which spoils the sum all the same.
template <class D, class In>
HWY_INLINE hn::Vec<D> load_row(D d, const In* row, size_t length, hn::TFromD<D>* line) {
  const size_t lanes = hn::Lanes(d);
  const auto lowest = constant(d, -kInfinity);
  auto maximum0 = lowest, maximum1 = lowest;
  size_t i = 0;
  for (; i + 2 * lanes <= length; i += 2 * lanes) {
    const auto first = load_elements(d, row + i);
    const auto second = load_elements(d, row + i + lanes);
    hn::Store(first, d, line + i);
    hn::Store(second, d, line + i + lanes);
    maximum0 = hn::Max(maximum0, first);
    maximum1 = hn::Max(maximum1, second);
  }
  for (; i < length; i += lanes) {
    const auto last = load_first_elements(d, row + i, HWY_MIN(lanes, length - i), lowest);
    hn::Store(last, d, line + i);
    maximum0 = hn::Max(maximum0, last);
  }
  return hn::Max(maximum0, maximum1);
}

template <class D, class Out>
HWY_INLINE void store_row(D d, const hn::TFromD<D>* line, hn::Vec<D> normalizer, Out* row,
                          size_t length, SoftmaxForm form) {
  size_t i = 0;
  for (; i + hn::Lanes(d) <= length; i += hn::Lanes(d)) {
    store_elements(d, finish(hn::Load(d, line + i), normalizer, form), row + i);
  }
  if (i < length) {
    store_first_elements(d, finish(hn::Load(d, line + i), normalizer, form), row + i, length - i);
  }
}

/// Rows that each fit in one vector of `d`.
template <class D, class In, class Out>
HWY_NOINLINE void short_rows(D d, const In* input, Out* out, size_t length, size_t rows,
                             SoftmaxForm form) {
  hn::Vec<D> lines[kMaxGroupRows];
  hn::Vec<D> terms[kMaxGroupRows];
  for (size_t first = 0; first < rows; first += kMaxGroupRows) {
    const size_t group = HWY_MIN(kMaxGroupRows, rows - first);
#pragma GCC unroll 1
    for (size_t k = 0; k < group; ++k) {
      const In* row = input + (first + k) * length;
      const auto values = load_first_elements(d, row, length, constant(d, -kInfinity));
      lines[k] = hn::Sub(values, hn::MaxOfLanes(d, values));
    }
#pragma GCC unroll 1
    for (size_t k = 0; k < group; ++k) {
      terms[k] = magnified_exp(d, lines[k]);
    }
#pragma GCC unroll 1
    for (size_t k = 0; k < group; ++k) {
      const auto sum = hn::SumOfLanes(d, terms[k]);
      const auto result = form == SoftmaxForm::Plain ? hn::Div(terms[k], sum)
                                                     : hn::Sub(lines[k], normalizer(d, sum, form));
      store_first_elements(d, result, out + (first + k) * length, length);
    }
  }
}

template <class D, class In, class Out>
HWY_NOINLINE void long_rows(D d, const In* input, Out* out, size_t length, size_t rows,
                            SoftmaxForm form) {
  const size_t pitch = hwy::RoundUpTo(length, hn::Lanes(d));
  const size_t full_group = HWY_MAX(1, HWY_MIN(kMaxGroupRows, kGroupElements / pitch));
  Scratch<hn::TFromD<D>> scratch(full_group * pitch);
  auto* lines = scratch.data();
  hn::Vec<D> maxima[kMaxGroupRows];
  hn::Vec<D> normalizers[kMaxGroupRows];
  for (size_t first = 0; first < rows; first += full_group) {
    const size_t group = HWY_MIN(full_group, rows - first);
#pragma GCC unroll 1
    for (size_t k = 0; k < group; ++k) {
      const In* row = input + (first + k) * length;
      maxima[k] = hn::MaxOfLanes(d, load_row(d, row, length, lines + k * pitch));
    }
#pragma GCC unroll 1
    for (size_t k = 0; k < group; ++k) {
      const In* next_input = input + HWY_MIN(first + group + k, rows - 1) * length;
      const Out* next_out = out + (first + k) * length;
      const auto sums = exponentiate(d, lines + k * pitch, pitch, maxima[k], form, [&](size_t i) {
        if (length > kMaxPrefetchedLength) return;
        __builtin_prefetch(next_input + i);
        __builtin_prefetch(next_out + i);
      });
      normalizers[k] = normalizer(d, hn::SumOfLanes(d, sums), form);
    }
#pragma GCC unroll 1
    for (size_t k = 0; k < group; ++k) {
      store_row(d, lines + k * pitch, normalizers[k], out + (first + k) * length, length, form);
    }
  }
}

template <class In, class Out>
void any_rows(const In* input, Out* out, size_t length, size_t rows, SoftmaxForm form) {
  using T = ComputeType<In>;
  const hn::ScalableTag<T> whole;
  const hn::CappedTag<T, 32 / sizeof(T)> narrow;  // fewer steps across lanes than in 512 bits
  if (length <= hn::Lanes(narrow)) return short_rows(narrow, input, out, length, rows, form);
  if (length <= hn::Lanes(whole)) return short_rows(whole, input, out, length, rows, form);
  long_rows(whole, input, out, length, rows, form);
}

/// One strip of `width` columns. Line `k` holds, row after row, its `k`-th vector of columns.
template <class D, class In, class Out>
HWY_NOINLINE void column_strip(D d, const In* input, Out* out, const ColumnStrips& strips,
                               size_t width, hn::TFromD<D>* lines, size_t pitch,
                               hn::TFromD<D>* measures, SoftmaxForm form) {
  constexpr size_t kLanes = hn::MaxLanes(D());
  const size_t length = strips.length;
  const size_t stride = strips.columns;
  const size_t whole = width / kLanes;
  const size_t left = width % kLanes;
  const size_t group = whole + (left != 0 ? 1 : 0);
  hn::Vec<D> maxima[ColumnStrips::kMaxWidth / kLanes];
  hn::Vec<D> normalizers[ColumnStrips::kMaxWidth / kLanes];

  for (size_t k = 0; k < group; ++k) {
    maxima[k] = constant(d, -kInfinity);
  }
  for (size_t row = 0; row < length; ++row) {
    const In* from = input + row * stride;
    const In* ahead = input + HWY_MIN(row + kPrefetchedRows, length - 1) * stride;
#pragma GCC unroll 1
    for (size_t k = 0; k < group; ++k) {
      __builtin_prefetch(ahead + k * kLanes);
      const auto values = k < whole ? load_elements(d, from + k * kLanes)
                                    : load_first_elements(d, from + k * kLanes, left, hn::Zero(d));
      hn::Store(values, d, lines + k * pitch + row * kLanes);
      maxima[k] = hn::Max(maxima[k], values);
    }
  }

#pragma GCC unroll 1
  for (size_t k = 0; k < group; ++k) {
    const auto sums =
        exponentiate(d, lines + k * pitch, length * kLanes, maxima[k], form, [](size_t) {});
    normalizers[k] = normalizer(d, sums, form);
    if (measures == nullptr) continue;
    hn::StoreU(maxima[k], d, measures + k * kLanes);
    hn::StoreU(normalizers[k], d, measures + strips.pitch() + k * kLanes);
  }
  if (measures != nullptr) return;

  for (size_t row = 0; row < length; ++row) {
    Out* to = out + row * stride;
    const Out* ahead = out + HWY_MIN(row + kPrefetchedRows, length - 1) * stride;
#pragma GCC unroll 1
    for (size_t k = 0; k < group; ++k) {
      __builtin_prefetch(ahead + k * kLanes);
      const auto result =
          finish(hn::Load(d, lines + k * pitch + row * kLanes), normalizers[k], form);
      store_first_elements(d, result, to + k * kLanes, k < whole ? kLanes : left);
    }
  }
}

template <class In, class Out>
void any_columns(const In* input, Out* out, const ColumnStrips& strips, int64_t begin, int64_t end,
                 SoftmaxForm form) {
  const hn::ScalableTag<ComputeType<In>> d;
  // One vector more than a line needs keeps lines of 2^n rows out of each other's cache sets.
  const size_t pitch = (strips.length + 1) * hn::Lanes(d);
  const size_t widest = HWY_MIN(strips.width, strips.columns);
  Scratch<ComputeType<In>> scratch(hwy::DivCeil(widest, hn::Lanes(d)) * pitch);
  auto* lines = scratch.data();
  const int64_t per_matrix = strips.per_matrix();
  for (int64_t strip = begin; strip < end; ++strip) {
    const int64_t column = strip % per_matrix * strips.width;
    const int64_t offset = strip / per_matrix * strips.length * strips.columns + column;
    const int64_t width = HWY_MIN(strips.width, strips.columns - column);
    auto* measures = static_cast<ComputeType<In>*>(strips.measures);
    column_strip(d, input + offset, out + offset, strips, width, lines, pitch,
                 measures != nullptr ? measures + column : nullptr, form);
  }
}

template <class In, class Out>
void measured_rows(const In* input, Out* out, const ColumnStrips& strips, int64_t rows,
                   SoftmaxForm form) {
  const hn::ScalableTag<ComputeType<In>> d;
  const auto* maxima = static_cast<const ComputeType<In>*>(strips.measures);
  const auto* normalizers = maxima + strips.pitch();
  const size_t columns = strips.columns;
  const auto result = [&](auto values, size_t i) {
    const auto exponent = hn::Sub(values, hn::LoadU(d, maxima + i));
    const auto kept = form == SoftmaxForm::Plain ? magnified_exp(d, exponent) : exponent;
    return finish(kept, hn::LoadU(d, normalizers + i), form);
  };
  for (int64_t row = 0; row < rows; ++row, input += columns, out += columns) {
    size_t i = 0;
    for (; i + hn::Lanes(d) <= columns; i += hn::Lanes(d)) {
      store_elements(d, result(load_elements(d, input + i), i), out + i);
    }
    if (i < columns) {
      const auto last = load_first_elements(d, input + i, columns - i, hn::Zero(d));
      store_first_elements(d, result(last, i), out + i, columns - i);
    }
  }
}

void rows_loop(const PackedOperands& operands, int64_t length, int64_t begin, int64_t end,
               SoftmaxForm form) {
  visit_operands(operands, [&](const auto* input, auto* out) {
    any_rows(input + begin * length, out + begin * length, length, end - begin, form);
  });
}

void columns_loop(const PackedOperands& operands, const ColumnStrips& strips, int64_t begin,
                  int64_t end, SoftmaxForm form) {
  visit_operands(operands, [&](const auto* input, auto* out) {
    any_columns(input, out, strips, begin, end, form);
  });
}

void measured_rows_loop(const PackedOperands& operands, const ColumnStrips& strips, int64_t begin,
                        int64_t end, SoftmaxForm form) {
  visit_operands(operands, [&](const auto* input, auto* out) {
    const int64_t offset = begin * strips.columns;
    measured_rows(input + offset, out + offset, strips, end - begin, form);
  });
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(rows_loop);
HWY_EXPORT(columns_loop);
HWY_EXPORT(measured_rows_loop);

void softmax_rows(const PackedOperands& operands, int64_t length, int64_t begin, int64_t end,
                  SoftmaxForm form) {
  HWY_DYNAMIC_DISPATCH(rows_loop)(operands, length, begin, end, form);
}

void softmax_columns(const PackedOperands& operands, const ColumnStrips& strips, int64_t begin,
                     int64_t end, SoftmaxForm form) {
  HWY_DYNAMIC_DISPATCH(columns_loop)(operands, strips, begin, end, form);
}

void softmax_measured_rows(const PackedOperands& operands, const ColumnStrips& strips,
                           int64_t begin, int64_t end, SoftmaxForm form) {
  HWY_DYNAMIC_DISPATCH(measured_rows_loop)(operands, strips, begin, end, form);
}

}  // namespace opsmith::cpu
#endif
