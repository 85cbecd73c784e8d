#include <opsmith/kernels/cpu/pool/window_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/support/selected.h>

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/pool/window_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/pool/folds-inl.h>
#include <opsmith/kernels/cpu/pool/sweep-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

template <class D, class T>
HWY_INLINE void store_phases(D d, hn::Vec<D> low, hn::Vec<D> high, T* even, T* odd) {
#if HWY_TARGET != HWY_SCALAR
  hn::Store(hn::ConcatEven(d, high, low), d, even);
  hn::Store(hn::ConcatOdd(d, high, low), d, odd);
#else
  hn::Store(low, d, even);
  hn::Store(high, d, odd);
#endif
}

template <class Element>
void split_rows(void* lines, int64_t pitch, const void* input, int64_t row_stride, int64_t rows,
                int64_t length, int64_t phases, Scalar neutral) {
  using T = TotalType<Element>;
  constexpr int64_t kLanes = kTotalLanes<Element>;
  const TotalTag<Element> d;
  const auto padding = hn::Set(d, neutral.to<T>());
  const int64_t rest = length % (phases * kLanes);
  const int64_t whole = length - rest;

  for (int64_t row = 0; row < rows; ++row) {
    const Element* const from = static_cast<const Element*>(input) + row * row_stride;
    T* to = static_cast<T*>(lines) + row * phases * pitch;
    if (phases == 1) {
      for (int64_t i = 0; i < whole; i += kLanes, to += kLanes) {
        hn::Store(load_elements(d, from + i), d, to);
      }
      if (rest > 0) hn::Store(load_first_elements(d, from + whole, rest, padding), d, to);
      continue;
    }
    for (int64_t i = 0; i < whole; i += 2 * kLanes, to += kLanes) {
      store_phases(d, load_elements(d, from + i), load_elements(d, from + i + kLanes), to,
                   to + pitch);
    }
    if (rest > kLanes) {
      const auto high = load_first_elements(d, from + whole + kLanes, rest - kLanes, padding);
      store_phases(d, load_elements(d, from + whole), high, to, to + pitch);
    } else if (rest > 0) {
      store_phases(d, load_first_elements(d, from + whole, rest, padding), padding, to, to + pitch);
    }
  }
}

template <class Fold, class Element, size_t... kShapes>
WindowLoops::Along weighted_loops(std::index_sequence<kShapes...>) {
  // Stacks are worth their code only in float32, on the targets that people compute on.
  if constexpr (hwy::IsSame<TotalType<Element>, float>() && math::detail::kHasFma) {
    return {fold_sweep<Fold, Element>, {fold_stack<Fold, Element, kShapes>...}};
  } else {
    return {fold_sweep<Fold, Element>, {}};
  }
}

template <class Element, bool kLanesAreChannels>
WindowLoops::Along loops_along(Fold fold) {
  if constexpr (hwy::IsFloat<TotalType<Element>>()) {
    if (fold == Fold::WeightedSum) {
      return weighted_loops<folds::WeightedSum<kLanesAreChannels>, Element>(
          std::make_index_sequence<std::size(kStackShapes)>());
    }
  }
  if (fold == Fold::Maximum) return {fold_sweep<folds::Maximum, Element>, {}};
  return {fold_sweep<folds::Mean, Element>, {}};
}

template <class Element>
WindowLoops loops_for(Fold fold) {
  using T = TotalType<Element>;
  return {.vector_lanes = kTotalLanes<Element>,
          .total_dtype = dtype_of<T>,
          .element_dtype = dtype_of<Element>,
          .store_elements = store_totals<Element>,
          .store_totals = store_totals<T>,
          .split_rows = split_rows<Element>,
          .channels = loops_along<Element, true>(fold),
          .columns = loops_along<T, false>(fold)};
}

void find_window_loops(Fold fold, DType dtype, DType total_dtype, WindowLoops& loops) {
  if (total_dtype == DType::Int64) {
    only_for<DType::UInt8, DType::Int8, DType::Int16, DType::Int32, DType::Int64>();
    loops = loops_for<int64_t>(fold);
  } else if (total_dtype == DType::Float64) {
    loops = loops_for<double>(fold);
  } else if (dtype == DType::Float16) {
    only_for<DType::Float16>();
    loops = loops_for<Float16>(fold);
  } else if (dtype == DType::BFloat16) {
    only_for<DType::BFloat16>();
    loops = loops_for<BFloat16>(fold);
  } else {
    loops = loops_for<float>(fold);
  }
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(find_window_loops);

WindowLoops window_loops(Fold fold, DType dtype, DType total_dtype) {
  WindowLoops loops;
  HWY_DYNAMIC_DISPATCH(find_window_loops)(fold, dtype, total_dtype, loops);
  return loops;
}

}  // namespace opsmith::cpu
#endif
