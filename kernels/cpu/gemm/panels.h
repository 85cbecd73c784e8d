// The steps that matrix products and convolutions are built from: packing a panel of the right
// factor, and multiplying rows of the left factor by it. They run on the calling thread.
#pragma once

#include <opsmith/kernels/cpu/copy/convert.h>

namespace opsmith::cpu {

/// What one lane of a multiply-add takes from each factor. Integers are unsigned here, since signed
/// ones wrap to the same bits. A pair is two neighbours along the depth, and gives a float32 sum.
enum class Word : uint8_t { Float32, Float64, UInt32, UInt64, BFloat16Pair };

/// Whether this processor multiplies BFloat16Pair, at twice the rate of Float32.
OPSMITH_API bool has_pair_products();

/// The word that holds one element, widened to at least 32 bits.
constexpr Word wide_word(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::Float64 ? Word::Float64 : Word::Float32;
  return dtype == DType::Int64 ? Word::UInt64 : Word::UInt32;
}

inline Word fastest_word(DType dtype) {
  return dtype == DType::BFloat16 && has_pair_products() ? Word::BFloat16Pair : wide_word(dtype);
}

/// A sum has the same size.
constexpr int64_t word_size(Word word) {
  return word == Word::Float64 || word == Word::UInt64 ? 8 : 4;
}

/// How many words it takes to hold `elements`.
constexpr int64_t word_count(Word word, int64_t elements) {
  return word == Word::BFloat16Pair ? (elements + 1) / 2 : elements;
}

/// A row of a panel fills four cache lines on every SIMD target.
inline constexpr int64_t kPanelBytes = 256;

constexpr int64_t panel_columns(Word word) { return kPanelBytes / word_size(word); }

/// Columns are multiplied in multiples of this.
inline constexpr int64_t kColumnMultiple = 8;

/// Packing writes rows in multiples of this, which is the widest vector.
inline constexpr int64_t kPackedMultiple = 16;

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Copies a matrix of any strides to dense rows of words, which start `to_stride` words apart.
/// Pairs join two rows of `from`, or an odd last one and zeros. Each row is padded to at least
/// kColumnMultiple and at most kPackedMultiple, with zeros or with copies of its own words.
void pack(Word word, void* to, int64_t to_stride, const Source& from, int64_t rows,
          int64_t columns);

/// Memory that the caller will pack next: `runs` runs of `run_size` bytes, `run_stride` apart.
/// Fetching it between multiply-adds hides the wait, which for weights is as long as the packing.
struct Upcoming {
  const char* data = nullptr;
  int64_t runs = 0;
  int64_t run_size = 0;
  int64_t run_stride = 0;

  /// A matrix with dense rows or dense columns. Any other gives nothing to fetch.
  static Upcoming of(const Source& matrix, int64_t rows, int64_t columns) {
    const auto* const data = static_cast<const char*>(matrix.data);
    const int64_t size = element_size(matrix.dtype);
    if (matrix.stride == 1) return {data, rows, columns * size, matrix.row_stride * size};
    if (matrix.row_stride == 1) return {data, columns, rows * size, matrix.stride * size};
    return {};
  }

  /// One of `count` nearly equal parts.
  Upcoming share(int64_t index, int64_t count) const {
    if (runs == 1) return {data + run_size / count * index, 1, run_size / count, 0};
    const int64_t first = runs * index / count;
    return {data + first * run_stride, runs * (index + 1) / count - first, run_size, run_stride};
  }
};

/// Where a product writes `sums + bias` in place of its sums, so that the writes overlap with the
/// arithmetic. The elements are the words, or single bfloat16s if those are pairs.
struct DirectResult {
  void* data = nullptr;
  int64_t row_stride = 0;
  const void* bias = nullptr;
  int64_t bias_row_stride = 0;
  bool bias_has_dense_rows = false;  // or else a row has one value

  // For Float32 words only: dense rows to add, and then a ReLU.
  const float* residual = nullptr;
  int64_t residual_row_stride = 0;
  bool rectifies = false;
};

/// Words of the left factor, which is read in place. All distances are in bytes.
///
/// A row is one or more runs of words. Tables of offsets let rows be the windows of a convolution.
struct LeftRows {
  const void* data;
  int64_t row_stride;
  int64_t word_stride;
  const int64_t* row_offsets = nullptr;  // if given, in place of `row_stride`
  const int64_t* run_offsets = nullptr;  // from the start of a row; null for a single run
  int64_t runs = 1;

  const char* row(int64_t index) const {
    return static_cast<const char*>(data) +
           (row_offsets != nullptr ? row_offsets[index] : index * row_stride);
  }
  int64_t run(int64_t index) const { return run_offsets != nullptr ? run_offsets[index] : 0; }
};

inline constexpr int64_t kSlidingTaps = 3;

/// `sums = left @ right`, or `+=`. A sum has the same bits wherever it lies.
struct PanelProduct {
  Word word;
  LeftRows left;
  const void* right;
  int64_t right_stride;  // in words
  void* sums;
  int64_t sums_stride;
  int64_t rows;
  int64_t columns;  // a multiple of kColumnMultiple
  int64_t depth;    // the words in one run
  bool accumulates = false;
  DirectResult result = {};
  Upcoming upcoming = {};
  /// If not 0, the rows come in lines of this many windows of kSlidingTaps runs, and each window is
  /// one run further on than the last. For float32 sums that go to `sums` and do not accumulate.
  int64_t sliding_rows = 0;
};

void multiply_panel(const PanelProduct& product);

/// The same for Float32 words, but `right` holds 16-bit floats, which are widened as they are read.
void multiply_narrow_panel(const PanelProduct& product, DType right_dtype);

}  // namespace opsmith::cpu
