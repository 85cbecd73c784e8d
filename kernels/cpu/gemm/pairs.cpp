// The only file that is compiled for the SIMD targets with bfloat16 dot instructions.
#include <opsmith/kernels/cpu/gemm/pairs.h>
#include <opsmith/kernels/cpu/support/selected.h>

// Highway's names for them are newer than its version 1.0.3, which takes these bits for nothing.
#undef OPSMITH_SIMD_TARGETS
#define OPSMITH_SIMD_TARGETS (1LL << 6)  // HWY_AVX3_ZEN4
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/gemm/pairs.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/gemm/dots-inl.h>
#include <opsmith/kernels/cpu/gemm/sliding-inl.h>
#include <opsmith/kernels/cpu/gemm/tiles-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

#if defined(HWY_NATIVE_DOT_BF16) && (HWY_NATIVE_DOT_BF16 + 0)

/// Each float lane holds the bits of two elements.
struct PairLanes {
  using Element = BFloat16;
  using T = float;
  using Result = BFloat16;
  static constexpr int64_t kElementsPerLane = 2;

  template <class D>
  static HWY_INLINE hn::Vec<D> load_lanes(D d, const BFloat16* from) {
    return hn::BitCast(d, hn::LoadU(hn::Repartition<uint16_t, D>(), &from->bits));
  }

  template <class D>
  static HWY_INLINE hn::Vec<D> load_some_lanes(D d, const BFloat16* from, int64_t elements) {
    return hn::BitCast(d, hn::LoadN(hn::Repartition<uint16_t, D>(), &from->bits, elements));
  }

  template <class D, class V>
  static HWY_INLINE V accumulate(D d, V a, V b, V sum) {
    const hn::Repartition<hwy::bfloat16_t, D> pairs;
    V unused = hn::Zero(d);  // only an emulation needs a second sum
    return hn::ReorderWidenMulAccumulate(d, hn::BitCast(pairs, a), hn::BitCast(pairs, b), sum,
                                         unused);
  }

  /// Like the dot instructions, the one that rounds takes a subnormal for zero.
  template <class D>
  static HWY_INLINE void store_result(D, hn::Vec<D> sums, BFloat16* to) {
    const hn::Rebind<uint16_t, D> bits;
    hn::StoreU(hn::BitCast(bits, hn::DemoteTo(hn::Rebind<hwy::bfloat16_t, D>(), sums)), bits,
               &to->bits);
  }
};

bool has_pairs() { return true; }

void pair_panel(const PanelProduct& product) {
  only_for<DType::BFloat16>();
  if (product.sliding_rows > 0) return gemm_detail::multiply_sliding<PairLanes>(product);
  gemm_detail::multiply_in_tiles<PairLanes>(product);
}

void pair_dots(const DotProducts& products) {
  only_for<DType::BFloat16>();
  gemm_detail::multiply_as_dots<PairLanes>(products);
}

#else

bool has_pairs() { return false; }
void pair_panel(const PanelProduct&) { throw Error("this processor cannot multiply pairs"); }
void pair_dots(const DotProducts&) { throw Error("this processor cannot multiply pairs"); }

#endif

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(has_pairs);
HWY_EXPORT(pair_panel);
HWY_EXPORT(pair_dots);

bool has_pair_products() { return HWY_DYNAMIC_DISPATCH(has_pairs)(); }

void multiply_pair_panel(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(pair_panel)(product); }

void multiply_pair_dots(const DotProducts& products) { HWY_DYNAMIC_DISPATCH(pair_dots)(products); }

}  // namespace opsmith::cpu
#endif
