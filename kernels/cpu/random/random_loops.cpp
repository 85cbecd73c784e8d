#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/random/random_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/random/random_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/random/philox-inl.h>
#include <opsmith/kernels/cpu/simd/math/log-inl.h>
#include <opsmith/kernels/cpu/simd/math/trig-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

/// Box and Muller's transform. Of two words of n bits, the first gives the uniform number
/// u = (word / 2 + 1/2) / 2^(n-1), which is never 0, and the second the angle 2 pi word / 2^n. The
/// two samples are sqrt(-2 log u) times the angle's cosine and sine.
struct Normal {
  template <class D>
  static HWY_INLINE void make_two_vectors(D d, const hwy::MakeUnsigned<hn::TFromD<D>>* words,
                                          hn::TFromD<D>* samples) {
    using namespace math::detail;
    constexpr int kBits = kLaneBits<D>;
    constexpr double kWordUnit = kIs32Bit<D> ? 0x1p-32 : 0x1p-64;
    constexpr double kQuarterTurn = 1.5707963267948966;
    const hn::RebindToSigned<D> di;
    Bits<D> radius_word, angle_word;
    hn::LoadInterleaved2(hn::RebindToUnsigned<D>(), words, radius_word, angle_word);

    const auto steps = hn::ConvertTo(d, hn::BitCast(di, hn::ShiftRight<1>(radius_word)));
    const auto uniform = hn::MulAdd(steps, constant(d, 2 * kWordUnit), constant(d, kWordUnit));
    const auto radius = hn::Sqrt(hn::Mul(math::log(d, uniform), constant(d, -2)));

    // The top two bits, rounded, count quarter turns. The others are the signed remainder.
    const auto rounded = hn::Add(angle_word, bit_pattern(d, uint64_t{1} << (kBits - 3)));
    const auto quadrant = hn::ShiftRight<kBits - 2>(rounded);
    const auto remainder = hn::ConvertTo(d, hn::BitCast(di, hn::ShiftLeft<2>(angle_word)));
    const auto angle = hn::Mul(remainder, constant(d, kQuarterTurn * kWordUnit));
    const auto cosine = sin_in_quadrant(d, hn::Add(quadrant, bit_pattern(d, 1)), angle);
    const auto sine = sin_in_quadrant(d, quadrant, angle);
    hn::StoreInterleaved2(hn::Mul(radius, cosine), hn::Mul(radius, sine), d, samples);
  }
};

/// Makes a sample of type T from each word of its size, in batches that stay in the cache.
template <class Distribution, class T>
void draw_blocks(const RandomDraw& draw, int64_t begin, int64_t end) {
  constexpr int64_t kBatchBlocks = 8 * kRandomBlockStep;
  constexpr int64_t kPerBlock = elements_per_random_block(dtype_of<T>);
  const hn::ScalableTag<T> d;
  HWY_ALIGN hwy::MakeUnsigned<T> words[kBatchBlocks * kPerBlock];
  HWY_ALIGN T samples[kBatchBlocks * kPerBlock];
  for (int64_t block = begin; block < end; block += kBatchBlocks) {
    const int64_t blocks = HWY_MIN(kBatchBlocks, end - block);
    const int64_t first = block * kPerBlock;
    const int64_t count = HWY_MIN(blocks * kPerBlock, draw.count - first);
    fill_random_blocks(draw.stream, block, blocks, words);
    for (int64_t i = 0; i < count; i += 2 * hn::Lanes(d)) {
      Distribution::make_two_vectors(d, words + i, samples + i);
    }
    char* out = static_cast<char*>(draw.out) + first * element_size(draw.dtype);
    store_run(samples, out, draw.dtype, 1, count);
  }
}

void normal_loop(const RandomDraw& draw, int64_t begin, int64_t end) {
  if (draw.dtype == DType::Float64) return draw_blocks<Normal, double>(draw, begin, end);
  draw_blocks<Normal, float>(draw, begin, end);
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(normal_loop);

void draw_normal(const RandomDraw& draw, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(normal_loop)(draw, begin, end);
}

}  // namespace opsmith::cpu
#endif
