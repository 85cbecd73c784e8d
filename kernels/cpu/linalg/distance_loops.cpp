// Vectors run across points and not along coordinates, so that few coordinates waste no lanes.
#include <opsmith/kernels/cpu/linalg/distance_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/linalg/distance_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/math/pow-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

using math::detail::constant;
using math::detail::kInfinity;
using math::detail::kNan;

constexpr int64_t kRows = DistanceTile::kRowMultiple;

/// Which `p` it is, where that has a cheaper way than the general power.
enum class Norm : uint8_t { Zero, One, Two, Infinity, Other };

/// Out of line, since it is long and slow anyway.
template <class D>
HWY_NOINLINE hn::Vec<D> power(D d, hn::Vec<D> base, double exponent) {
  return math::pow(d, base, constant(d, exponent));
}

template <Norm kNorm, class D>
HWY_INLINE hn::Vec<D> combine(D d, hn::Vec<D> total, hn::Vec<D> term) {
  if constexpr (kNorm == Norm::Infinity) {
    // Magnitudes have the order of their bits, in which NaN is above infinity.
    const hn::RebindToSigned<D> di;
    return hn::BitCast(d, hn::Max(hn::BitCast(di, total), hn::BitCast(di, term)));
  } else {
    return hn::Add(total, term);
  }
}

template <Norm kNorm, class D>
HWY_INLINE hn::Vec<D> with_difference(D d, hn::Vec<D> total, hn::Vec<D> difference, double p) {
  if constexpr (kNorm == Norm::Two) return hn::MulAdd(difference, difference, total);
  auto term = hn::Abs(difference);
  if constexpr (kNorm == Norm::Zero) {
    term = hn::IfThenElse(hn::Gt(term, hn::Zero(d)), constant(d, 1), term);
  } else if constexpr (kNorm == Norm::Other) {
    term = power(d, term, p);
  }
  return combine<kNorm>(d, total, term);
}

template <Norm kNorm, class T>
HWY_NOINLINE void add_to_tile(const DistanceTile& tile, const T* left, const T* right,
                              int64_t features) {
  const hn::CappedTag<T, DistanceTile::kColumnMultiple> d;
  const int64_t pitch = tile.pitch;
  for (int64_t row = 0; row < tile.rows; row += kRows) {
    for (int64_t column = 0; column < tile.columns; column += hn::MaxLanes(d)) {
      hn::Vec<decltype(d)> totals[kRows];
      for (auto& total : totals) {
        total = hn::Zero(d);
      }
      for (int64_t k = 0; k < features; ++k) {
        const auto others = hn::LoadU(d, right + k * pitch + column);
#pragma GCC unroll 4
        for (int64_t r = 0; r < kRows; ++r) {
          const auto own = hn::Set(d, left[(row + r) * features + k]);
          totals[r] = with_difference<kNorm>(d, totals[r], hn::Sub(others, own), tile.p);
        }
      }
#pragma GCC unroll 4
      for (int64_t r = 0; r < kRows; ++r) {
        T* const sums = static_cast<T*>(tile.sums) + (row + r) * pitch + column;
        hn::StoreU(combine<kNorm>(d, hn::LoadU(d, sums), totals[r]), d, sums);
      }
    }
  }
}

template <class T>
void add_for_type(const DistanceTile& tile, const T* left, const T* right, int64_t features) {
  if (tile.p == 2) return add_to_tile<Norm::Two>(tile, left, right, features);
  if (tile.p == 1) return add_to_tile<Norm::One>(tile, left, right, features);
  if (tile.p == 0) return add_to_tile<Norm::Zero>(tile, left, right, features);
  if (tile.p == kInfinity) return add_to_tile<Norm::Infinity>(tile, left, right, features);
  add_to_tile<Norm::Other>(tile, left, right, features);
}

template <class T>
bool roots_for_type(const DistanceTile& tile) {
  const hn::CappedTag<T, DistanceTile::kColumnMultiple> d;
  // Above this, powers that were too small to be normal numbers no longer matter.
  const auto least = constant(d, 0x1p-100, 0x1p-960);
  bool has_doubts = false;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; column += hn::MaxLanes(d)) {
      T* const at = static_cast<T*>(tile.sums) + row * tile.pitch + column;
      const auto sums = hn::LoadU(d, at);
      const auto is_sound = hn::And(hn::Gt(sums, least), hn::Lt(sums, constant(d, kInfinity)));
      const auto roots = tile.p == 2 ? hn::Sqrt(sums) : power(d, sums, 1 / tile.p);
      hn::StoreU(hn::IfThenElse(is_sound, roots, constant(d, kNan)), d, at);
      has_doubts |= !hn::AllFalse(d, hn::AndNot(is_sound, hn::FirstN(d, tile.columns - column)));
    }
  }
  return has_doubts;
}

void differences_loop(const DistanceTile& tile, const void* left, const void* right,
                      int64_t features) {
  if (tile.dtype == DType::Float64) {
    add_for_type(tile, static_cast<const double*>(left), static_cast<const double*>(right),
                 features);
  } else {
    add_for_type(tile, static_cast<const float*>(left), static_cast<const float*>(right), features);
  }
}

bool roots_loop(const DistanceTile& tile) {
  if (tile.p == 0 || tile.p == 1 || tile.p == kInfinity) return false;
  return tile.dtype == DType::Float64 ? roots_for_type<double>(tile) : roots_for_type<float>(tile);
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(differences_loop);
HWY_EXPORT(roots_loop);

void add_differences(const DistanceTile& tile, const void* left, const void* right,
                     int64_t features) {
  HWY_DYNAMIC_DISPATCH(differences_loop)(tile, left, right, features);
}

bool take_roots(const DistanceTile& tile) { return HWY_DYNAMIC_DISPATCH(roots_loop)(tile); }

}  // namespace opsmith::cpu
#endif
