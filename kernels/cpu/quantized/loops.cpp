#include <opsmith/kernels/cpu/quantized/loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/support/selected.h>

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/quantized/loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/math/lanes-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

// The compiler vectorises the plain loops in this file, for each target.

void quantize(uint8_t* HWY_RESTRICT to, const float* HWY_RESTRICT from, const ScaledRun& run) {
  const auto [scales, zero_points, count, sign_bit] = run;
  for (int64_t i = 0; i < count; ++i) {
    to[i] = quantized_byte(from[i], scales[i], zero_points[i], sign_bit);
  }
}

void dequantize(float* HWY_RESTRICT to, const uint8_t* HWY_RESTRICT from, const ScaledRun& run) {
  const auto [scales, zero_points, count, sign_bit] = run;
  for (int64_t i = 0; i < count; ++i) {
    to[i] = dequantized_value(from[i], scales[i], zero_points[i], sign_bit);
  }
}

HWY_INLINE int16_t difference(uint8_t byte, uint8_t zero_point, uint8_t sign_bit) {
  return static_cast<int16_t>((byte ^ sign_bit) - (zero_point ^ sign_bit));
}

void subtract_zero_point(int16_t* HWY_RESTRICT to, const uint8_t* HWY_RESTRICT from, int64_t count,
                         uint8_t zero_point, uint8_t sign_bit) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = difference(from[i], zero_point, sign_bit);
  }
}

template <int64_t kRows>
HWY_INLINE void dot_rows(const FilterDots& dots, int64_t row) {
  // Compilers find the dot instruction only for a signed sum, which this many terms cannot
  // overflow.
  constexpr int64_t kSlice = INT32_MAX / (UINT8_MAX * UINT8_MAX) / 64 * 64;
  const auto [sums, input, rows, depth, filter, zero_point, sign_bit] = dots;
  uint32_t totals[kRows] = {};
  for (int64_t begin = 0; begin < depth; begin += kSlice) {
    const int64_t end = HWY_MIN(depth, begin + kSlice);
    int32_t slices[kRows] = {};
    for (int64_t i = begin; i < end; ++i) {
      const int16_t weight = difference(filter[i], zero_point, sign_bit);
      for (int64_t r = 0; r < kRows; ++r) {
        slices[r] += input[(row + r) * depth + i] * weight;
      }
    }
    for (int64_t r = 0; r < kRows; ++r) {
      totals[r] += static_cast<uint32_t>(slices[r]);
    }
  }
  for (int64_t r = 0; r < kRows; ++r) {
    sums[(row + r) * kSumsStride] = totals[r];
  }
}

void take_dots(const FilterDots& dots) {
  constexpr int64_t kDotRows = 4;
  int64_t row = 0;
  for (; row + kDotRows <= dots.rows; row += kDotRows) {
    dot_rows<kDotRows>(dots, row);
  }
  for (; row < dots.rows; ++row) {
    dot_rows<1>(dots, row);
  }
}

/// Each lane holds a sum, or a pair of 16-bit factors.
using Words = hn::ScalableTag<uint32_t>;
using Vector = hn::Vec<Words>;

constexpr int64_t kLanes = hn::MaxLanes(Words());
static_assert(kLanes <= kColumnSlack);

/// With two vectors of columns, the sums, the factors and one product fill 16 registers.
constexpr int64_t kTileRows = 6;

/// Filters are packed and multiplied in strips of two vectors, of which the last may have one.
template <class Body>
HWY_INLINE void for_each_strip(int64_t columns, const Body& body) {
  int64_t column = 0;
  for (; column + kLanes < columns; column += 2 * kLanes) {
    body(column, std::integral_constant<int64_t, 2>());
  }
  if (column < columns) body(column, std::integral_constant<int64_t, 1>());
}

template <class T>
HWY_INLINE Vector load_widened(const T* from) {
  return hn::PromoteTo(Words(), hn::LoadU(hn::Rebind<T, Words>(), from));
}

template <int64_t kVectors>
HWY_INLINE void pack_strip(uint32_t* to, const TransposedFilters& from, List<TermPair> pairs,
                           int64_t column) {
  const Vector sign_bits = hn::Set(Words(), from.sign_bit * 0x10001U);
  const auto join = [&](const uint8_t* low, const uint8_t* high) HWY_ATTR {
    return hn::Xor(hn::Or(load_widened(low), hn::ShiftLeft<16>(load_widened(high))), sign_bits);
  };
  // With its top bit set, the low half of a word borrows nothing from the high one.
  const Vector guards = hn::Set(Words(), 0x80008000U);
  Vector addends[kVectors];
  for (int64_t v = 0; v < kVectors; ++v) {
    const uint8_t* const zero_points = from.zero_points + column + v * kLanes;
    addends[v] = hn::Sub(guards, join(zero_points, zero_points));
  }
  const uint8_t* const bytes = from.data + column;
  for (const TermPair& pair : pairs) {
    const uint8_t* const low = bytes + pair.weights[0] * kQuantizedPanel;
    const uint8_t* const high = bytes + pair.weights[1] * kQuantizedPanel;
    for (int64_t v = 0; v < kVectors; ++v, to += kLanes) {
      const Vector word = join(low + v * kLanes, high + v * kLanes);
      hn::StoreU(hn::Xor(hn::Add(word, addends[v]), guards), Words(), to);
    }
  }
}

void pack_filters(uint32_t* to, const TransposedFilters& from, List<TermPair> pairs,
                  int64_t columns) {
  for_each_strip(columns, [&](int64_t column, auto vectors) HWY_ATTR {
    pack_strip<decltype(vectors)::value>(to + column * pairs.size(), from, pairs, column);
  });
}

/// Totals the products of the 16-bit halves of each lane.
class PairSums {
 public:
  HWY_INLINE PairSums() : sums_(hn::Zero(Signed())), more_sums_(sums_) {}

#if HWY_TARGET == HWY_SCALAR  // whose one lane cannot be split in two
  HWY_INLINE void add(Vector left, Vector right) {
    const auto product = [&](int shift) {
      return static_cast<int16_t>(left.raw >> shift) * static_cast<int16_t>(right.raw >> shift);
    };
    sums_ = hn::Add(sums_, hn::Set(Signed(), product(0) + product(16)));
  }

  HWY_INLINE Vector total() const { return hn::BitCast(Words(), sums_); }
#else
  HWY_INLINE void add(Vector left, Vector right) {
    const hn::Repartition<int16_t, Words> halves;
    sums_ = hn::ReorderWidenMulAccumulate(Signed(), hn::BitCast(halves, left),
                                          hn::BitCast(halves, right), sums_, more_sums_);
  }

  HWY_INLINE Vector total() const {
    return hn::BitCast(Words(), hn::RearrangeToOddPlusEven(sums_, more_sums_));
  }
#endif

 private:
  using Signed = hn::RebindToSigned<Words>;

  hn::Vec<Signed> sums_;
  hn::Vec<Signed> more_sums_;  // which x86 leaves unused
};

HWY_INLINE Vector broadcast_pair(const int16_t* from) {
  uint32_t pair = 0;
  std::memcpy(&pair, from, sizeof pair);
  return hn::Set(Words(), pair);
}

template <int64_t kRows, int64_t kVectors, bool kIsDepthwise>
HWY_NOINLINE void multiply_tile(const WindowProducts& products, int64_t row, int64_t column) {
  const int16_t* windows[kRows];
  for (int64_t r = 0; r < kRows; ++r) {
    windows[r] = products.input + products.windows[row + r] + (kIsDepthwise ? column : 0);
  }
  const uint32_t* filters = products.filters + column * products.pairs.size();
  PairSums tile[kRows * kVectors];
  for (const TermPair& pair : products.pairs) {
    Vector weights[kVectors];
    for (int64_t v = 0; v < kVectors; ++v, filters += kLanes) {
      weights[v] = hn::LoadU(Words(), filters);
    }
#pragma GCC unroll 8
    for (int64_t r = 0; r < kRows; ++r) {
      const int16_t* const input = windows[r] + pair.input;
      for (int64_t v = 0; v < kVectors; ++v) {
        const Vector inputs =
            kIsDepthwise ? load_widened(reinterpret_cast<const uint16_t*>(input) + v * kLanes)
                         : broadcast_pair(input);
        tile[r * kVectors + v].add(inputs, weights[v]);
      }
    }
  }
  uint32_t* const sums = products.sums + row * kSumsStride + column;
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(tile[i].total(), Words(), sums + i / kVectors * kSumsStride + i % kVectors * kLanes);
  }
}

template <bool kIsDepthwise>
HWY_INLINE void multiply_in_tiles(const WindowProducts& products) {
  const auto rows = static_cast<int64_t>(products.windows.size());
  for_each_strip(products.columns, [&](int64_t column, auto vectors) HWY_ATTR {
    constexpr int64_t kVectors = decltype(vectors)::value;
    int64_t row = 0;
    for (; row + kTileRows <= rows; row += kTileRows) {
      multiply_tile<kTileRows, kVectors, kIsDepthwise>(products, row, column);
    }
    for (; row < rows; ++row) {
      multiply_tile<1, kVectors, kIsDepthwise>(products, row, column);
    }
  });
}

void multiply(const WindowProducts& products) {
  products.is_depthwise ? multiply_in_tiles<true>(products) : multiply_in_tiles<false>(products);
}

/// Rounds in float32, which is much quicker, and repeats the rare row that comes near a tie.
void requantize(uint8_t* HWY_RESTRICT to, const uint32_t* HWY_RESTRICT sums, int64_t rows,
                int64_t columns, const PanelScaling& scaling, Requantizer requantizer) {
  // Two roundings of a value below 256 move it by at most half of this.
  constexpr float kNearTie = 0x1p-14;
  const hn::RebindToFloat<Words> floats;
  const hn::RebindToSigned<Words> integers;
  const hn::Rebind<uint8_t, Words> bytes;
  const auto lowest = hn::Set(floats, requantizer.lowest() - requantizer.zero_point());
  const auto highest = hn::Add(lowest, hn::Set(floats, UINT8_MAX));
  // Adding this leaves the result in the lowest byte.
  const auto shift = hn::Set(floats, 0x1.8p23F + requantizer.zero_point());
  for (int64_t row = 0; row < rows; ++row, to += kQuantizedPanel, sums += kSumsStride) {
    auto largest_move = hn::Zero(floats);
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Vector sum =
          hn::Add(hn::Load(Words(), sums + i), hn::Load(Words(), scaling.biases + i));
      const auto scaled = hn::Mul(hn::ConvertTo(floats, hn::BitCast(integers, sum)),
                                  hn::Load(floats, scaling.multipliers + i));
      const auto clamped = hn::Min(hn::Max(scaled, lowest), highest);
      const auto shifted = hn::Add(clamped, shift);
      largest_move = hn::Max(largest_move, hn::AbsDiff(clamped, hn::Sub(shifted, shift)));
      hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(Words(), shifted)), bytes, to + i);
    }
    if (hn::AllTrue(floats, hn::Lt(largest_move, hn::Set(floats, 0.5F - kNearTie)))) continue;
    for (int64_t i = 0; i < columns; ++i) {
      to[i] = requantizer(sums[i] + scaling.biases[i], scaling.multipliers[i]);
    }
  }
}

const QuantizedLoops* find_loops() {
  only_for<DType::UInt8, DType::Int8>();
  static constexpr QuantizedLoops kLoops{quantize, dequantize, subtract_zero_point, pack_filters,
                                         multiply, take_dots,  requantize};
  return &kLoops;
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(find_loops);

const QuantizedLoops& quantized_loops() { return *HWY_DYNAMIC_DISPATCH(find_loops)(); }

}  // namespace opsmith::cpu
#endif
