#include <opsmith/kernels/cpu/engine/accumulate.h>
#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/support/selected.h>

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/engine/accumulate.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/half-inl.h>
#include <opsmith/kernels/cpu/simd/math/basic-inl.h>
#include <opsmith/kernels/cpu/support/lane_sums-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

using detail::Reduction;

// How many values a lane takes in turn before it goes to the wide total. It bounds the error of a
// float32 sum, whatever the length.
constexpr int64_t kLaneRun = 16;

// The rows that are combined in registers before they go to the runs of their columns. More would
// take each other's places in the cache, if they lie a power of two apart.
constexpr int64_t kRowGroup = 4;

template <Reduction kReduction, class T>
constexpr T identity() {
  using Limits = std::numeric_limits<T>;
  if (kReduction == Reduction::Max)
    return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  if (kReduction == Reduction::Min)
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return kReduction == Reduction::Prod ? 1 : 0;
}

template <Reduction kReduction, class Element>
struct Kernels {
  using T = std::conditional_t<std::is_arithmetic_v<Element>, Element, float>;
  using Wide = std::conditional_t<std::floating_point<T>, double, int64_t>;
  using D = hn::ScalableTag<T>;
  using WideD = hn::ScalableTag<Wide>;
  using OneD = hn::CappedTag<Wide, 1>;
  static constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(D()));
  static constexpr auto kWideLanes = static_cast<int64_t>(hn::MaxLanes(WideD()));
  static constexpr int64_t kStep = 4 * kLanes;

  // Whether a pair holds the even and the odd elements, which for bfloat16 takes no shuffles.
  static constexpr bool kUnzips = std::same_as<Element, BFloat16> && kLanes > 1;

  // Two vectors' worth of adjacent elements.
  struct Pair {
    // GCC gives an implicit constructor no SIMD target, so it could not call those of NEON vectors.
    HWY_INLINE Pair() {}
    HWY_INLINE Pair(hn::Vec<D> a, hn::Vec<D> b) : first(a), second(b) {}

    hn::Vec<D> first;
    hn::Vec<D> second;
  };

  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> combine([[maybe_unused]] Tag d, hn::Vec<Tag> a, hn::Vec<Tag> b) {
    if constexpr (kReduction == Reduction::Sum) return hn::Add(a, b);
    if constexpr (kReduction == Reduction::Prod) return math::mul(d, a, b);
    if constexpr (kReduction == Reduction::Max) return math::maximum(d, a, b);
    if constexpr (kReduction == Reduction::Min) return math::minimum(d, a, b);
  }

  // Widening 16-bit floats takes the adders' time, so their sums go to the multipliers.
  static HWY_INLINE hn::Vec<D> combine_loaded(hn::Vec<D> a, hn::Vec<D> b) {
    if constexpr (kReduction == Reduction::Sum && sizeof(Element) == 2 && math::detail::kHasFma) {
      return hn::MulAdd(a, hn::Set(D(), 1), b);
    } else {
      return combine(D(), a, b);
    }
  }

  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> neutral(Tag d) {
    return hn::Set(d, identity<kReduction, hn::TFromD<Tag>>());
  }

  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> load(Tag d, const Element* from) {
    if constexpr (std::same_as<Element, Float16>) {
      return load_float16(d, &from->bits);
    } else if constexpr (std::same_as<Element, BFloat16>) {
      return load_bfloat16(d, &from->bits);
    } else {
      return hn::LoadU(d, from);
    }
  }

  // kCount pairs that lie `stride` apart, combined pairwise.
  template <int64_t kCount>
  static HWY_INLINE Pair load_combined(const Element* from, int64_t stride) {
    if constexpr (kCount > 1) {
      const Pair a = load_combined<kCount / 2>(from, stride);
      const Pair b = load_combined<kCount / 2>(from + kCount / 2 * stride, stride);
      return {combine_loaded(a.first, b.first), combine_loaded(a.second, b.second)};
    } else if constexpr (kUnzips) {
      Pair pair;
      load_even_odd_bfloat16(D(), &from->bits, pair.first, pair.second);
      return pair;
    } else {
      return {load(D(), from), load(D(), from + kLanes)};
    }
  }

  // The last vector of a row overlaps the one before it. This blanks the lanes that both have.
  static HWY_INLINE hn::Vec<D> drop_first(int64_t count, hn::Vec<D> values) {
    return hn::IfThenElse(hn::FirstN(D(), static_cast<size_t>(count)), neutral(D()), values);
  }

  // The wide vector that starts at lane `first`.
  static HWY_INLINE hn::Vec<WideD> widen(hn::Vec<D> values, [[maybe_unused]] int64_t first) {
    if constexpr (std::same_as<T, Wide>) {
      return values;
    } else {
#if HWY_TARGET == HWY_SCALAR
      return hn::PromoteTo(WideD(), values);
#else
      const hn::Half<D> half;
      return hn::PromoteTo(WideD(),
                           first == 0 ? hn::LowerHalf(half, values) : hn::UpperHalf(half, values));
#endif
    }
  }

  template <class Tag>
  static HWY_INLINE hn::Vec<OneD> combine_lanes(Tag, hn::Vec<Tag> values) {
    if constexpr (hn::MaxLanes(Tag()) == 1) {
      return values;
    } else {
#if HWY_TARGET != HWY_SCALAR
      const hn::Half<Tag> half;
      return combine_lanes(half,
                           combine(half, hn::LowerHalf(half, values), hn::UpperHalf(half, values)));
#endif
    }
  }

  template <class Tag>
  static HWY_INLINE void add_to(Tag d, Total* totals, hn::Vec<Tag> values) {
    auto* wide = reinterpret_cast<Wide*>(totals);
    hn::StoreU(combine(d, hn::LoadU(d, wide), values), d, wide);
  }

  // For a tile that is narrower than a vector.
  static HWY_NOINLINE void one_by_one(Total* total, const Element* values, int64_t stride,
                                      int64_t count) {
    auto result = neutral(OneD());
    for (int64_t i = 0; i < count; ++i) {
      const T value = hn::GetLane(load(hn::CappedTag<T, 1>(), values + i * stride));
      result = combine(OneD(), result, hn::Set(OneD(), value));
    }
    add_to(OneD(), total, result);
  }

  // Elements [begin, end) of a row, in any lanes. At least a vector of the row lies before `end`.
  static HWY_INLINE hn::Vec<D> run_of(const Element* row, int64_t begin, int64_t end) {
    auto run = neutral(D());
    int64_t i = begin;
    for (; i + kStep <= end; i += kStep) {
      const Pair pair = load_combined<2>(row + i, 2 * kLanes);
      run = combine(D(), run, combine(D(), pair.first, pair.second));
    }
    for (; i + kLanes <= end; i += kLanes) {
      run = combine(D(), run, load(D(), row + i));
    }
    const int64_t last = end - kLanes;
    if (i < end) run = combine(D(), run, drop_first(i - last, load(D(), row + last)));
    return run;
  }

  static HWY_INLINE hn::Vec<OneD> total_of_row(const Element* row, int64_t count) {
    auto total = neutral(WideD());
    for (int64_t i = 0; i < count; i += kLaneRun * kStep) {
      const auto run = run_of(row, i, HWY_MIN(count, i + kLaneRun * kStep));
      for (int64_t lane = 0; lane < kLanes; lane += kWideLanes) {
        total = combine(WideD(), total, widen(run, lane));
      }
    }
    return combine_lanes(WideD(), total);
  }

  // Each row is one run, and a vector's worth of them share the work of summing across lanes.
  static HWY_NOINLINE void sum_short_rows(Total* totals, const Element* values, int64_t row_stride,
                                          int64_t columns, int64_t rows) {
    for (int64_t first = 0; first < rows; first += kLanes) {
      const int64_t count = HWY_MIN(kLanes, rows - first);
      hn::Vec<D> runs[kLanes];
#pragma GCC unroll 1
      for (int64_t k = 0; k < count; ++k) {
        runs[k] = run_of(values + (first + k) * row_stride, 0, columns);
      }
      if (HWY_LIKELY(count == kLanes)) {
        add_to_columns(totals, first, first, lane_sums(D(), runs));
        continue;
      }
      for (int64_t k = count; k < kLanes; ++k) {
        runs[k] = neutral(D());
      }
      HWY_ALIGN T sums[kLanes];
      hn::Store(lane_sums(D(), runs), D(), sums);
      for (int64_t k = 0; k < count; ++k) {
        totals[first + k].real += sums[k];
      }
    }
  }

  static void each_row(Total* totals, const void* values, int64_t row_stride, int64_t columns,
                       int64_t rows) {
    const auto* first = static_cast<const Element*>(values);
    if constexpr (kReduction == Reduction::Sum && std::same_as<T, float>) {
      if (row_stride != 0 && columns >= kLanes && columns <= kLaneRun / 2 * kStep) {
        return sum_short_rows(totals, first, row_stride, columns, rows);
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      if (columns < kLanes) {
        one_by_one(totals + row, first + row * row_stride, 1, columns);
      } else {
        add_to(OneD(), totals + row, total_of_row(first + row * row_stride, columns));
      }
    }
  }

  // Adds the lanes that stand for columns from `column` on. They start at column `start`.
  static HWY_INLINE void add_to_columns(Total* totals, int64_t start, int64_t column,
                                        hn::Vec<D> run) {
    if (HWY_UNLIKELY(start < column)) run = drop_first(HWY_MIN(column - start, kLanes), run);
    for (int64_t lane = 0; lane < kLanes; lane += kWideLanes) {
      add_to(WideD(), totals + start + lane, widen(run, lane));
    }
  }

  // For a tile of fewer columns than a pair has, but at least a vector of them.
  static HWY_NOINLINE void add_narrow_rows(Total* totals, const Element* values, int64_t row_stride,
                                           int64_t columns, int64_t rows) {
    const int64_t last = columns - kLanes;
    for (int64_t row = 0; row < rows;) {
      Pair run{neutral(D()), neutral(D())};
      for (const int64_t end = HWY_MIN(rows, row + kLaneRun); row < end; ++row) {
        run.first = combine(D(), run.first, load(D(), values + row * row_stride));
        run.second = combine(D(), run.second, load(D(), values + row * row_stride + last));
      }
      add_to_columns(totals, 0, 0, run.first);
      if (last > 0) add_to_columns(totals, last, kLanes, run.second);
    }
  }

  template <int64_t kRows>
  static HWY_INLINE void add_rows(Pair* runs, const Element* values, int64_t row_stride,
                                  int64_t columns) {
#pragma GCC unroll 1
    for (int64_t i = 0; i < columns; i += 2 * kLanes, ++runs) {
      const Pair group =
          load_combined<kRows>(values + HWY_MIN(i, columns - 2 * kLanes), row_stride);
      runs->first = combine(D(), runs->first, group.first);
      runs->second = combine(D(), runs->second, group.second);
    }
  }

  // At most kLaneRun groups of rows. The last pair of a row overlaps the one before it.
  static HWY_NOINLINE void add_run_of_rows(Total* totals, const Element* values, int64_t row_stride,
                                           int64_t columns, int64_t rows) {
    Pair runs[kMaxAccumulatedColumns / (2 * kLanes)];
#pragma GCC unroll 1
    for (int64_t k = 0; k * 2 * kLanes < columns; ++k) {
      runs[k].first = runs[k].second = neutral(D());
    }
    int64_t row = 0;
    for (; row + kRowGroup <= rows; row += kRowGroup) {
      add_rows<kRowGroup>(runs, values + row * row_stride, row_stride, columns);
    }
    for (; row < rows; ++row) {
      add_rows<1>(runs, values + row * row_stride, row_stride, columns);
    }

    for (int64_t i = 0; i < columns; i += 2 * kLanes) {
      Pair run = runs[i / (2 * kLanes)];
      if constexpr (kUnzips) {
        T zipped[2 * kLanes];
        hn::StoreInterleaved2(run.first, run.second, D(), zipped);
        run = {hn::LoadU(D(), zipped), hn::LoadU(D(), zipped + kLanes)};
      }
      const int64_t start = HWY_MIN(i, columns - 2 * kLanes);
      add_to_columns(totals, start, i, run.first);
      add_to_columns(totals, start + kLanes, i, run.second);
    }
  }

  static void each_column(Total* totals, const void* values, int64_t row_stride, int64_t columns,
                          int64_t rows) {
    const auto* first = static_cast<const Element*>(values);
    if (columns < kLanes) {
      for (int64_t column = 0; column < columns; ++column) {
        one_by_one(totals + column, first + column, row_stride, rows);
      }
    } else if (columns < 2 * kLanes) {
      add_narrow_rows(totals, first, row_stride, columns, rows);
    } else {
      for (int64_t row = 0; row < rows; row += kLaneRun * kRowGroup) {
        add_run_of_rows(totals, first + row * row_stride, row_stride, columns,
                        HWY_MIN(kLaneRun * kRowGroup, rows - row));
      }
    }
  }
};

template <Reduction kReduction, class Element>
constexpr Accumulator make_accumulator() {
  using Chosen = Kernels<kReduction, Element>;
  if constexpr (sizeof(Element) == 2 && !computes_in(dtype_of<Element>)) {
    return {};
  } else if constexpr (std::integral<Element>) {
    return {{.integer = identity<kReduction, int64_t>()}, Chosen::each_row, Chosen::each_column};
  } else {
    return {{.real = identity<kReduction, double>()}, Chosen::each_row, Chosen::each_column};
  }
}

// In the order of DType, which ends with these.
template <Reduction kReduction>
constexpr Accumulator kAccumulators[] = {
    make_accumulator<kReduction, int64_t>(),  make_accumulator<kReduction, Float16>(),
    make_accumulator<kReduction, BFloat16>(), make_accumulator<kReduction, float>(),
    make_accumulator<kReduction, double>(),
};

const Accumulator* find_accumulator(Reduction reduction, DType dtype) {
  const int index = static_cast<int>(dtype) - static_cast<int>(DType::Int64);
  switch (reduction) {
    case Reduction::Prod:
      return &kAccumulators<Reduction::Prod>[index];
    case Reduction::Max:
      return &kAccumulators<Reduction::Max>[index];
    case Reduction::Min:
      return &kAccumulators<Reduction::Min>[index];
    case Reduction::Sum:
    case Reduction::Mean:
      break;
  }
  return &kAccumulators<Reduction::Sum>[index];
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(find_accumulator);

const Accumulator& find_accumulator(detail::Reduction reduction, DType dtype) {
  if (dtype == DType::Float16) only_for<DType::Float16>();
  if (dtype == DType::BFloat16) only_for<DType::BFloat16>();
  return *HWY_DYNAMIC_DISPATCH(find_accumulator)(reduction, dtype);
}

}  // namespace opsmith::cpu
#endif
