// The blocks of a RandomStream, a vector of them at a time. Every distribution draws from these.

#if defined(OPSMITH_KERNELS_CPU_RANDOM_PHILOX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_RANDOM_PHILOX_INL_H_
#undef OPSMITH_KERNELS_CPU_RANDOM_PHILOX_INL_H_
#else
#define OPSMITH_KERNELS_CPU_RANDOM_PHILOX_INL_H_
#endif

#include <opsmith/core/random_stream.h>
#include <opsmith/kernels/cpu/simd/math/lanes-inl.h>
#include <string.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {

/// `fill_random_blocks` works in steps that divide this.
inline constexpr size_t kRandomBlockStep = 16;

#if HWY_TARGET == HWY_SCALAR

inline void fill_random_blocks(RandomStream stream, uint64_t first, size_t count, void* to) {
  for (size_t i = 0; i < count; ++i) {
    const RandomBlock block = stream.block(first + i);
    memcpy(static_cast<char*>(to) + i * sizeof block, &block, sizeof block);
  }
}

#else

/// One block in each 64-bit lane. A word sits in a lane's lower half, under bits that mean nothing.
class PhiloxLanes {
 public:
  using D = hn::ScalableTag<uint64_t>;
  using V = hn::Vec<D>;

  HWY_INLINE explicit PhiloxLanes(uint64_t first_counter)
      : word0_(hn::Add(hn::Set(D(), first_counter), hn::Iota(D(), 0))),
        word1_(hn::ShiftRight<32>(word0_)),
        word2_(hn::Zero(D())),
        word3_(hn::Zero(D())) {}

  HWY_INLINE void round(V key0, V key1) {
    const V product0 = widening_product(word0_, Philox::kMultiplier0);
    const V product1 = widening_product(word2_, Philox::kMultiplier1);
    word0_ = hn::Xor(hn::ShiftRight<32>(product1), hn::Xor(word1_, key0));
    word1_ = product1;
    word2_ = hn::Xor(hn::ShiftRight<32>(product0), hn::Xor(word3_, key1));
    word3_ = product0;
  }

  HWY_INLINE void store(void* to) const {
    uint64_t halves[2 * hn::MaxLanes(D())];
    hn::StoreInterleaved2(join(word0_, word1_), join(word2_, word3_), D(), halves);
    memcpy(to, halves, sizeof halves);  // the caller reads them as words of any width
  }

 private:
  static HWY_INLINE V widening_product(V word, uint32_t multiplier) {
    const hn::Repartition<uint32_t, D> d32;
    return hn::MulEven(hn::BitCast(d32, word), hn::Set(d32, multiplier));
  }

  static HWY_INLINE V join(V low, V high) {
    return hn::Or(hn::And(low, hn::Set(D(), uint64_t{0xFFFFFFFF})), hn::ShiftLeft<32>(high));
  }

  V word0_, word1_, word2_, word3_;
};

/// Writes `count` blocks from index `first` on, and perhaps more up to the next kRandomBlockStep.
inline void fill_random_blocks(RandomStream stream, uint64_t first, size_t count, void* to) {
  const PhiloxLanes::D d;
  const size_t lanes = hn::Lanes(d);
  static_assert(kRandomBlockStep % (2 * hn::MaxLanes(PhiloxLanes::D())) == 0);
  // Two vectors at once, since each round waits for the multiplications of the one before.
  for (size_t i = 0; i < count; i += 2 * lanes) {
    PhiloxLanes front(stream.first_counter + first + i);
    PhiloxLanes back(stream.first_counter + first + i + lanes);
    auto key0 = hn::Set(d, stream.seed);
    auto key1 = hn::ShiftRight<32>(key0);
    for (int round = 0; round < Philox::kRounds; ++round) {
      front.round(key0, key1);
      back.round(key0, key1);
      key0 = hn::Add(key0, hn::Set(d, uint64_t{Philox::kKeyStep0}));
      key1 = hn::Add(key1, hn::Set(d, uint64_t{Philox::kKeyStep1}));
    }
    front.store(static_cast<char*>(to) + i * sizeof(RandomBlock));
    back.store(static_cast<char*>(to) + (i + lanes) * sizeof(RandomBlock));
  }
}

#endif

}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
