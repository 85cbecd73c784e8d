// The inner loops of the 8-bit ops. They run on the calling thread.
//
// Products take 16-bit differences from the zero points, two at a time. Those lie within 255 of
// zero, so nothing saturates. Sums are unsigned, since signed ones wrap to the same bits.
#pragma once

#include <opsmith/kernels/common/quantization.h>

namespace opsmith::cpu {

/// The output channels that are computed together.
inline constexpr int64_t kQuantizedPanel = 64;

/// Columns are taken in whole vectors, so a loop may go this far past the last one.
inline constexpr int64_t kColumnSlack = 16;

inline constexpr int64_t kSumsStride = kQuantizedPanel + kColumnSlack;

/// Two terms of a sum whose inputs are neighbours in memory. A lone term is paired with a zero.
struct TermPair {
  int64_t input;       // the offset of the first from the start of a window
  int32_t weights[2];  // their rows in a transposed panel
};

/// Some filters, transposed, with kQuantizedPanel bytes in a row.
struct TransposedFilters {
  const uint8_t* data;
  const uint8_t* zero_points;
  uint8_t sign_bit;
};

/// Sums with a row for each window and a column for each filter.
struct WindowProducts {
  uint32_t* sums;  // rows are kSumsStride apart
  const int16_t* input;
  List<int64_t> windows;  // their offsets in `input`
  List<TermPair> pairs;
  const uint32_t* filters;  // from `pack_filters`
  int64_t columns;
  bool is_depthwise;  // each column then reads the input one element further on than the last
};

/// One column of sums, of packed rows and a filter that is read in place.
struct FilterDots {
  uint32_t* sums;
  const int16_t* input;
  int64_t rows;
  int64_t depth;
  const uint8_t* filter;
  uint8_t zero_point;
  uint8_t sign_bit;
};

/// How each column of a panel gets from its sums to its bytes.
struct PanelScaling {
  alignas(64) uint32_t biases[kQuantizedPanel];
  alignas(64) float multipliers[kQuantizedPanel];
};

/// A run of elements, each with a scale and a zero point of its own.
struct ScaledRun {
  const float* scales;
  const float* zero_points;
  int64_t count;
  uint8_t sign_bit;
};

struct QuantizedLoops {
  void (*quantize)(uint8_t* to, const float* from, const ScaledRun& run);
  void (*dequantize)(float* to, const uint8_t* from, const ScaledRun& run);

  void (*subtract_zero_point)(int16_t* to, const uint8_t* from, int64_t count, uint8_t zero_point,
                              uint8_t sign_bit);

  /// Writes a word for each pair and each column, with the columns rounded up to kColumnSlack.
  void (*pack_filters)(uint32_t* to, const TransposedFilters& from, List<TermPair> pairs,
                       int64_t columns);
  void (*multiply)(const WindowProducts& products);
  void (*take_dots)(const FilterDots& dots);

  /// The rows of `to` are kQuantizedPanel apart. `sums` is aligned to a cache line.
  void (*requantize)(uint8_t* to, const uint32_t* sums, int64_t rows, int64_t columns,
                     const PanelScaling& scaling, Requantizer requantizer);
};

/// Those for this machine's SIMD target.
const QuantizedLoops& quantized_loops();

}  // namespace opsmith::cpu
