// The way out for rare lanes that vector code cannot handle. It stays out of line, so that the
// loops which reach it stay small.

#if defined(OPSMITH_KERNELS_CPU_SIMD_MATH_PER_LANE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_SIMD_MATH_PER_LANE_INL_H_
#undef OPSMITH_KERNELS_CPU_SIMD_MATH_PER_LANE_INL_H_
#else
#define OPSMITH_KERNELS_CPU_SIMD_MATH_PER_LANE_INL_H_
#endif

#include <opsmith/kernels/cpu/simd/math/lanes-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::math {
namespace detail {

// `result`, with function(x, y) in the chosen lanes. The others keep their bits, so that a lane's
// value does not depend on whether a neighbour was rare.
template <class D>
HWY_NOINLINE hn::Vec<D> recompute_lanes(D d, hn::Mask<D> chosen, hn::Vec<D> result, hn::Vec<D> x,
                                        hn::Vec<D> y, double (*function)(double, double)) {
  using T = hn::TFromD<D>;
  constexpr size_t kLanes = hn::MaxLanes(D());
  T flags[kLanes], results[kLanes], xs[kLanes], ys[kLanes];
  hn::StoreU(hn::IfThenElseZero(chosen, constant(d, 1)), d, flags);
  hn::StoreU(result, d, results);
  hn::StoreU(x, d, xs);
  hn::StoreU(y, d, ys);
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    if (flags[i] != 0) results[i] = static_cast<T>(function(xs[i], ys[i]));
  }
  return hn::LoadU(d, results);
}

}  // namespace detail

}  // namespace opsmith::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
