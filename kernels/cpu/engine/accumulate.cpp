#include <opsmith/kernels/cpu/engine/accumulate.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/engine/accumulate.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/half-inl.h>
#include <opsmith/kernels/cpu/simd/math/basic-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

using detail::Reduction;

// How many values a lane takes in turn before it goes to the wide total. It bounds the error of a
// float32 sum, whatever the length.
constexpr int64_t kLaneRun = 16;

// The rows that are combined in registers before they go to the totals of their columns.
constexpr int64_t kRowGroup = 8;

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

  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> combine([[maybe_unused]] Tag d, hn::Vec<Tag> a, hn::Vec<Tag> b) {
    if constexpr (kReduction == Reduction::Sum) return hn::Add(a, b);
    if constexpr (kReduction == Reduction::Prod) return math::mul(d, a, b);
    if constexpr (kReduction == Reduction::Max) return math::maximum(d, a, b);
    if constexpr (kReduction == Reduction::Min) return math::minimum(d, a, b);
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

  // kCount vectors that lie `stride` apart, combined pairwise.
  template <int64_t kCount>
  static HWY_INLINE hn::Vec<D> load_combined(const Element* from, int64_t stride) {
    if constexpr (kCount == 1) {
      return load(D(), from);
    } else {
      return combine(D(), load_combined<kCount / 2>(from, stride),
                     load_combined<kCount / 2>(from + kCount / 2 * stride, stride));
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

  static HWY_INLINE hn::Vec<OneD> total_of_row(const Element* row, int64_t count) {
    constexpr int64_t kStep = 4 * kLanes;
    auto total = neutral(WideD());
    for (int64_t i = 0; i < count;) {
      const int64_t end = HWY_MIN(count, i + kLaneRun * kStep);
      auto run = neutral(D());
      for (; i + kStep <= end; i += kStep) {
        run = combine(D(), run, load_combined<4>(row + i, kLanes));
      }
      for (; i < end; i += kLanes) {
        const int64_t start = HWY_MIN(i, count - kLanes);
        run = combine(D(), run, drop_first(i - start, load(D(), row + start)));
      }
      for (int64_t lane = 0; lane < kLanes; lane += kWideLanes) {
        total = combine(WideD(), total, widen(run, lane));
      }
    }
    return combine_lanes(WideD(), total);
  }

  static void each_row(Total* totals, const void* values, int64_t row_stride, int64_t columns,
                       int64_t rows) {
    for (int64_t row = 0; row < rows; ++row) {
      const Element* start = static_cast<const Element*>(values) + row * row_stride;
      if (columns < kLanes) {
        one_by_one(totals + row, start, 1, columns);
      } else {
        add_to(OneD(), totals + row, total_of_row(start, columns));
      }
    }
  }

  template <int64_t kRows>
  static HWY_INLINE void add_rows(Total* totals, const Element* values, int64_t row_stride,
                                  int64_t columns) {
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t start = HWY_MIN(i, columns - kLanes);
      auto group = load_combined<kRows>(values + start, row_stride);
      if (HWY_UNLIKELY(start != i)) group = drop_first(i - start, group);
      for (int64_t lane = 0; lane < kLanes; lane += kWideLanes) {
        add_to(WideD(), totals + start + lane, widen(group, lane));
      }
    }
  }

  static void each_column(Total* totals, const void* values, int64_t row_stride, int64_t columns,
                          int64_t rows) {
    const auto* first = static_cast<const Element*>(values);
    if (columns < kLanes) {
      for (int64_t column = 0; column < columns; ++column) {
        one_by_one(totals + column, first + column, row_stride, rows);
      }
      return;
    }
    int64_t row = 0;
    for (; row + kRowGroup <= rows; row += kRowGroup) {
      add_rows<kRowGroup>(totals, first + row * row_stride, row_stride, columns);
    }
    for (; row < rows; ++row) {
      add_rows<1>(totals, first + row * row_stride, row_stride, columns);
    }
  }
};

template <Reduction kReduction, class Element>
constexpr Accumulator make_accumulator() {
  using Chosen = Kernels<kReduction, Element>;
  if constexpr (std::integral<Element>) {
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
  return *HWY_DYNAMIC_DISPATCH(find_accumulator)(reduction, dtype);
}

}  // namespace opsmith::cpu
#endif
