#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/sort/extreme_loops.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/sort/extreme_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/math/lanes-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

// Seeing an element twice changes nothing in these loops, so a run's last vector overlaps the one
// before it. Runs shorter than a vector are taken one lane at a time.

template <class D>
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(D()));

/// The bits whose flipping turns a search for the minimum into one for the maximum.
template <class D>
HWY_INLINE hn::Vec<D> reversal(D d, bool largest) {
  if (largest) return hn::Zero(d);
  return hn::Set(d, static_cast<hn::TFromD<D>>(hwy::IsFloat<hn::TFromD<D>>() ? -0.0 : -1.0));
}

template <class D>
HWY_INLINE hn::Mask<D> nan_lanes(D d, hn::Vec<D> values) {
  if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
    return hn::IsNaN(values);
  } else {
    return hn::FirstN(d, 0);
  }
}

/// The first index at which `test` holds. There must be one.
template <class D, class Test>
HWY_INLINE int64_t find_first(D d, const hn::TFromD<D>* values, int64_t count, const Test& test) {
  for (int64_t i = 0;; i += kLanes<D>) {
    const int64_t start = HWY_MIN(i, count - kLanes<D>);
    const intptr_t lane = hn::FindFirstTrue(d, test(hn::LoadU(d, values + start)));
    if (lane >= 0) return start + lane;
    // Another thread of the caller's may have overwritten the element since it was seen.
    if (start == count - kLanes<D>) return start;
  }
}

/// Finds the winning value first and its place afterwards, as few runs of a long line hold a
/// winner.
template <class D, class T>
int64_t find_winner_with(D d, const T* values, int64_t count, T holder, bool largest) {
  const auto flip = reversal(d, largest);
  const auto held = hn::Xor(hn::Set(d, holder), flip);
  auto nans = hn::FirstN(d, 0);
  const auto load = [&](int64_t i) HWY_ATTR {
    const auto loaded = hn::LoadU(d, values + i);
    nans = hn::Or(nans, nan_lanes(d, loaded));
    return hn::Xor(loaded, flip);
  };

  auto best = load(count - kLanes<D>);
  int64_t i = 0;
  for (; i + 4 * kLanes<D> <= count; i += 4 * kLanes<D>) {
    const auto low = hn::Max(load(i), load(i + kLanes<D>));
    const auto high = hn::Max(load(i + 2 * kLanes<D>), load(i + 3 * kLanes<D>));
    best = hn::Max(best, hn::Max(low, high));
  }
  for (; i + kLanes<D> <= count; i += kLanes<D>) {
    best = hn::Max(best, load(i));
  }

  if (!hn::AllFalse(d, nans)) {
    return find_first(d, values, count, [&](hn::Vec<D> x) HWY_ATTR { return nan_lanes(d, x); });
  }
  if (hn::AllFalse(d, hn::Gt(best, held))) return -1;
  const auto winner = hn::Xor(hn::MaxOfLanes(d, best), flip);
  return find_first(d, values, count, [&](hn::Vec<D> x) HWY_ATTR { return hn::Eq(x, winner); });
}

template <class D, class T>
void update_holders_with(D d, const ContestRows rows, T* holders, hwy::MakeSigned<T>* indices,
                         bool largest) {
  const hn::RebindToSigned<D> di;
  const auto flip = reversal(d, largest);
  for (int64_t next = 0; next < rows.columns; next += kLanes<D>) {
    const int64_t column = HWY_MIN(next, rows.columns - kLanes<D>);
    const T* values = static_cast<const T*>(rows.values) + column;
    auto held = hn::Xor(hn::LoadU(d, holders + column), flip);
    auto held_index = hn::LoadU(di, indices + column);
    auto index = hn::Set(di, static_cast<hwy::MakeSigned<T>>(rows.first_index));
    for (int64_t row = 0; row < rows.rows; ++row) {
      const auto value = hn::Xor(hn::LoadU(d, values + row * rows.row_stride), flip);
      const auto wins =
          hn::Or(hn::Gt(value, held), hn::AndNot(nan_lanes(d, held), nan_lanes(d, value)));
      held = hn::IfThenElse(wins, value, held);
      held_index = hn::IfThenElse(hn::RebindMask(di, wins), index, held_index);
      index = hn::Add(index, hn::Set(di, 1));
    }
    hn::StoreU(hn::Xor(held, flip), d, holders + column);
    hn::StoreU(held_index, di, indices + column);
  }
}

/// Calls `loop(d)` with the tag that suits runs of `count` elements of `dtype`.
template <class Loop>
HWY_INLINE auto visit_tag(DType dtype, int64_t count, const Loop& loop) {
  const auto run = [&]<class T>(T /*element*/) HWY_ATTR {
    using Full = hn::ScalableTag<T>;
    return count >= kLanes<Full> ? loop(Full()) : loop(hn::CappedTag<T, 1>());
  };
  if (dtype == DType::Float32) return run(float{});
  return dtype == DType::Float64 ? run(double{}) : run(int64_t{});
}

int64_t find_winner_loop(Contest contest, const void* values, int64_t count, const void* holder) {
  return visit_tag(contest.dtype, count, [&](auto d) HWY_ATTR {
    using T = hn::TFromD<decltype(d)>;
    return find_winner_with(d, static_cast<const T*>(values), count, *static_cast<const T*>(holder),
                            contest.largest);
  });
}

void update_holders_loop(Contest contest, const ContestRows& rows, void* holders, void* indices) {
  visit_tag(contest.dtype, rows.columns, [&](auto d) HWY_ATTR {
    using T = hn::TFromD<decltype(d)>;
    update_holders_with(d, rows, static_cast<T*>(holders),
                        static_cast<hwy::MakeSigned<T>*>(indices), contest.largest);
  });
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(find_winner_loop);
HWY_EXPORT(update_holders_loop);

int64_t find_winner(Contest contest, const void* values, int64_t count, const void* holder) {
  return HWY_DYNAMIC_DISPATCH(find_winner_loop)(contest, values, count, holder);
}

void update_holders(Contest contest, const ContestRows& rows, void* holders, void* indices) {
  HWY_DYNAMIC_DISPATCH(update_holders_loop)(contest, rows, holders, indices);
}

}  // namespace opsmith::cpu
#endif
