// Resampling that only copies. The result is written once, row by row, where a row is the last axis
// that changes and what lies inside it.
#include <opsmith/kernels/cpu/copy/cast.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/resample/methods.h>
#include <opsmith/kernels/cpu/resample/words.h>

#include <algorithm>
#include <cstring>

namespace opsmith::cpu {
namespace {

/// A shorter pixel is not worth a call, so each of its elements is looked up.
constexpr int64_t kShortPixelBytes = 64;

/// A pixel this long is a row of its own, which gives threads more to share.
constexpr int64_t kLongPixelBytes = 4096;

/// Rows are finished in bands of this size, while they are in the first-level cache.
constexpr int64_t kBandBytes = 8192;

constexpr int64_t kShortRunBytes = 256;
constexpr int64_t kNarrowMargin = 8;

/// Makes rows of the result from those of the input. The middle of a padded row is one run, and the
/// margins, or all of an upsampled row, are looked up in a table.
template <class Word>
class RowPicker {
 public:
  RowPicker(const ResampleAxis& axis, int64_t pixel, Word constant)
      : length_(axis.output * pixel),
        source_length_(axis.input * pixel),
        unit_(pixel * int64_t{sizeof(Word)} < kShortPixelBytes ? 1 : pixel),
        fills_(axis.kind == Resampling::Constant),
        constant_(constant) {
    const bool has_run = axis.kind != Resampling::Nearest;
    const int64_t first = has_run ? std::clamp<int64_t>(axis.before, 0, axis.output) : axis.output;
    const int64_t last = has_run ? std::clamp(axis.before + axis.input, first, axis.output) : first;
    run_begin_ = first * pixel;
    run_end_ = last * pixel;
    run_source_ = (first - axis.before) * pixel;
    if (fills_) return;
    const auto table_of = [&](int64_t begin, int64_t end) {
      std::vector<int64_t> sources;
      sources.reserve((end - begin) * (pixel / unit_));
      for (int64_t place = begin; place < end; ++place) {
        const int64_t source = axis.source(place) * pixel;
        for (int64_t element = 0; element < pixel; element += unit_) {
          sources.push_back(source + element);
        }
      }
      return sources;
    };
    front_ = table_of(0, first);
    back_ = table_of(last, axis.output);
  }

  int64_t length() const { return length_; }

  void fill(Word* to) const { std::fill_n(to, length_, constant_); }
  void repeat_previous(Word* to) const { copy_rows(to, to - length_, length_, 1); }

  /// From as many neighbouring rows of the input, which should fit the cache.
  void pick(Word* to, const Word* from, int64_t rows) const {
    if (run_end_ > run_begin_) {
      copy_rows(to + run_begin_, from + run_source_, run_end_ - run_begin_, rows);
    }
    write_margin(to, run_begin_, from, front_, rows);
    write_margin(to + run_end_, length_ - run_end_, from, back_, rows);
  }

 private:
  void copy_rows(Word* to, const Word* from, int64_t count, int64_t rows) const {
    constexpr int64_t kPiece = 16 / sizeof(Word);
    const int64_t length = length_;  // which no store can change
    const int64_t source_length = source_length_;
    if (count >= kPiece && count * int64_t{sizeof(Word)} <= kShortRunBytes) {
      for (int64_t row = 0; row < rows; ++row, to += length, from += source_length) {
#pragma GCC unroll 2
        for (int64_t i = 0; i < count - kPiece; i += kPiece) {
          std::memcpy(to + i, from + i, kPiece * sizeof(Word));
        }
        std::memcpy(to + count - kPiece, from + count - kPiece, kPiece * sizeof(Word));
      }
      return;
    }
    for (int64_t row = 0; row < rows; ++row, to += length, from += source_length) {
      // There may be too few rows for the threads.
      parallel_runs(count, kCheapGrain, [=, copy_bytes = copy_bytes_](int64_t begin, int64_t end) {
        copy_bytes(to + begin, from + begin, (end - begin) * sizeof(Word));
      });
    }
  }

  [[gnu::noinline]] void write_margin(Word* __restrict to, int64_t count, const Word* from,
                                      const std::vector<int64_t>& sources, int64_t rows) const {
    if (count < kNarrowMargin && unit_ == 1) {
      // Down the columns, which makes the loops long.
      for (int64_t column = 0; column < count; ++column) {
        const Word* const source = fills_ ? &constant_ : from + sources[column];
        const int64_t stride = fills_ ? 0 : source_length_;
        for (int64_t row = 0; row < rows; ++row) {
          to[row * length_ + column] = source[row * stride];
        }
      }
      return;
    }
    for (int64_t row = 0; row < rows; ++row, to += length_, from += source_length_) {
      if (fills_) {
        std::fill_n(to, count, constant_);
      } else if (unit_ == 1) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) {
          to[i] = from[sources[i]];
        }
      } else {
        for (size_t i = 0; i < sources.size(); ++i) {
          copy_bytes_(to + i * unit_, from + sources[i], unit_ * sizeof(Word));
        }
      }
    }
  }

  Cast copy_bytes_ = find_cast(DType::UInt8, DType::UInt8);
  int64_t length_;
  int64_t source_length_;
  int64_t unit_;  // the elements that an entry of a table stands for
  bool fills_;
  Word constant_;
  int64_t run_begin_;
  int64_t run_end_;
  int64_t run_source_;
  std::vector<int64_t> front_;
  std::vector<int64_t> back_;
};

/// The same as `ResampleAxis::source`, for a place that counts through several axes.
int64_t source_of(int64_t place, List<ResampleAxis> axes) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t dim = axes.size(); dim-- > 0;) {
    const int64_t index = axes[dim].source(place % axes[dim].output);
    if (index < 0) return -1;
    source += index * stride;
    stride *= axes[dim].input;
    place /= axes[dim].output;
  }
  return source;
}

template <class Word>
void pick_as(const Tensor& out, const Tensor& input, List<ResampleAxis> axes,
             const void* constant_bytes) {
  const auto take_last = [&axes] {
    if (axes.empty()) return ResampleAxis{};
    const ResampleAxis last = axes.back();
    axes = axes.drop_last(1);
    return last;
  };
  const bool has_pixels =
      axes.back().is_identity() && axes.back().input < kLongPixelBytes / int64_t{sizeof(Word)};
  const int64_t pixel = has_pixels ? take_last().input : 1;
  const ResampleAxis columns = take_last();
  const ResampleAxis rows = take_last();
  Word constant;
  std::memcpy(&constant, constant_bytes, sizeof constant);

  const RowPicker<Word> picker(columns, pixel, constant);
  auto* const results = static_cast<Word*>(out.mutable_data());
  const auto* const sources = static_cast<const Word*>(input.data());
  const int64_t band = divide_up(kBandBytes, picker.length() * int64_t{sizeof(Word)});
  const auto write_rows = [&](int64_t begin, int64_t end) {
    Word* to = results + begin * picker.length();
    int64_t previous = -1;
    for (int64_t plane = begin / rows.output; plane * rows.output < end; ++plane) {
      const int64_t source_plane = source_of(plane, axes);
      const int64_t top = plane * rows.output;
      const int64_t bottom = std::min(rows.output, end - top);
      for (int64_t row = std::max<int64_t>(begin - top, 0); row < bottom;) {
        const int64_t source_row = source_plane < 0 ? -1 : rows.source(row);
        const int64_t source = source_row < 0 ? -1 : source_plane * rows.input + source_row;
        int64_t count = 1;
        if (source < 0) {
          picker.fill(to);
        } else if (source == previous) {
          picker.repeat_previous(to);
        } else {
          const bool is_in_run =
              rows.kind != Resampling::Nearest && source_row == row - rows.before;
          if (is_in_run) count = std::min({band, bottom - row, rows.input - source_row});
          picker.pick(to, sources + source * columns.input * pixel, count);
        }
        previous = source + count - 1;
        row += count;
        to += count * picker.length();
      }
    }
  };
  parallel_for(out.numel() / picker.length(), divide_up(kCheapGrain, picker.length()), write_rows);
}

}  // namespace

void pick(const Tensor& out, const Tensor& input, List<ResampleAxis> axes, Scalar constant) {
  char bytes[sizeof(double)];
  visit_dtype(out.dtype(), [&]<class T>(std::type_identity<T>) {
    const T value = constant.to<T>();
    std::memcpy(bytes, &value, sizeof value);
  });
  visit_word(out.dtype(),
             [&]<class Word>(std::type_identity<Word>) { pick_as<Word>(out, input, axes, bytes); });
}

}  // namespace opsmith::cpu
