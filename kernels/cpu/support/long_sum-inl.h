// Sums whose error does not grow with their length.

#if defined(OPSMITH_KERNELS_CPU_SUPPORT_LONG_SUM_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_SUPPORT_LONG_SUM_INL_H_
#undef OPSMITH_KERNELS_CPU_SUPPORT_LONG_SUM_INL_H_
#else
#define OPSMITH_KERNELS_CPU_SUPPORT_LONG_SUM_INL_H_
#endif

#include <opsmith/kernels/cpu/simd/math/lanes-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {

/// How many vectors a loop may add up plainly before it hands their sum to a LongSum.
inline constexpr size_t kVectorsPerBlock = 32;

/// Kahan's compensated sum, in each lane. An infinite term makes it infinite or NaN.
template <class D>
class LongSum {
 public:
  HWY_INLINE explicit LongSum(D d) : total_(hn::Zero(d)), excess_(hn::Zero(d)) {}

  HWY_INLINE void add(hn::Vec<D> block_sum) {
    const auto term = hn::Sub(block_sum, excess_);
    const auto total = hn::Add(total_, term);
    excess_ = hn::Sub(hn::Sub(total, total_), term);
    total_ = total;
  }

  HWY_INLINE hn::Vec<D> lanes() const { return total_; }

 private:
  hn::Vec<D> total_;
  hn::Vec<D> excess_;
};

}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
