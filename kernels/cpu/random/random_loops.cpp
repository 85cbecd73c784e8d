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

/// The top 24 or 53 bits of a word, as a fraction. For a 16-bit dtype that is then rounded down,
/// so that it cannot reach 1, and falls below any value of the dtype with just that probability.
struct Uniform {
  uint32_t dropped_bits;  // those at the end of a float's significand that the dtype lacks

  template <class D>
  HWY_INLINE void make_two_vectors(D d, const hwy::MakeUnsigned<hn::TFromD<D>>* words,
                                   hn::TFromD<D>* samples) const {
    using namespace math::detail;
    constexpr int kDigits = kIs32Bit<D> ? 24 : 53;
    constexpr double kUnit = kIs32Bit<D> ? 0x1p-24 : 0x1p-53;
    const hn::RebindToSigned<D> di;
    const hn::RebindToUnsigned<D> du;
    const auto dropped = hn::BitCast(d, hn::Set(du, dropped_bits));
    for (size_t i = 0; i < 2 * hn::Lanes(d); i += hn::Lanes(d)) {
      const auto top = hn::ShiftRight<kLaneBits<D> - kDigits>(hn::Load(du, words + i));
      const auto fraction = hn::Mul(hn::ConvertTo(d, hn::BitCast(di, top)), constant(d, kUnit));
      hn::Store(hn::AndNot(dropped, fraction), d, samples + i);
    }
  }
};

HWY_NOINLINE void bits_loop(RandomStream stream, int64_t first, int64_t count, void* to) {
  static_assert(kBatchBlocks % kRandomBlockStep == 0);
  fill_random_blocks(stream, first, count, to);
}

/// Makes a sample of type T from each word of its size, in batches that stay in the cache.
template <class T, class Distribution>
void draw_blocks(Distribution distribution, const RandomDraw& draw, int64_t begin, int64_t end) {
  constexpr int64_t kPerBlock = elements_per_random_block(dtype_of<T>);
  const hn::ScalableTag<T> d;
  HWY_ALIGN hwy::MakeUnsigned<T> words[kBatchBlocks * kPerBlock];
  HWY_ALIGN T samples[kBatchBlocks * kPerBlock];
  for (int64_t block = begin; block < end; block += kBatchBlocks) {
    const int64_t blocks = HWY_MIN(kBatchBlocks, end - block);
    const int64_t first = block * kPerBlock;
    const int64_t count = HWY_MIN(blocks * kPerBlock, draw.count - first);
    bits_loop(draw.stream, block, blocks, words);
    for (int64_t i = 0; i < count; i += 2 * hn::Lanes(d)) {
      distribution.make_two_vectors(d, words + i, samples + i);
    }
    char* out = static_cast<char*>(draw.out) + first * element_size(draw.dtype);
    store_run(samples, out, draw.dtype, 1, count);
  }
}

void normal_loop(const RandomDraw& draw, int64_t begin, int64_t end) {
  if (draw.dtype == DType::Float64) return draw_blocks<double>(Normal{}, draw, begin, end);
  draw_blocks<float>(Normal{}, draw, begin, end);
}

void uniform_loop(const RandomDraw& draw, int64_t begin, int64_t end) {
  if (draw.dtype == DType::Float64) return draw_blocks<double>(Uniform{0}, draw, begin, end);
  Uniform uniform{0};
  if (draw.dtype == DType::Float16) uniform.dropped_bits = 0x1FFF;
  if (draw.dtype == DType::BFloat16) uniform.dropped_bits = 0xFFFF;
  draw_blocks<float>(uniform, draw, begin, end);
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(normal_loop);
HWY_EXPORT(uniform_loop);
HWY_EXPORT(bits_loop);

void draw_normal(const RandomDraw& draw, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(normal_loop)(draw, begin, end);
}

void draw_uniform(const RandomDraw& draw, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(uniform_loop)(draw, begin, end);
}

void draw_bits(RandomStream stream, int64_t first, int64_t count, void* to) {
  HWY_DYNAMIC_DISPATCH(bits_loop)(stream, first, count, to);
}

}  // namespace opsmith::cpu
#endif
