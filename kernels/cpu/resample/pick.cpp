// Resampling that only copies. The result is written once, row by row, where a row is the last axis
// that changes and what lies inside it.
#include <opsmith/kernels/cpu/copy/cast.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/resample/methods.h>
#include <opsmith/kernels/cpu/support/selected.h>

#include <algorithm>
#include <cstring>

namespace opsmith::cpu {
namespace {

/// A shorter pixel is not worth a call, so each of its elements is looked up.
constexpr int64_t kShortPixelBytes = 64;

/// A pixel this long is a row of its own, which gives threads more to share.
constexpr int64_t kLongPixelBytes = 4096;

/// Makes a row of the result from one of the input. The middle of a padded row is one run, and the
/// margins, or all of an upsampled row, are looked up in a table.
template <class Word>
class RowPicker {
 public:
  RowPicker(const ResampleAxis& axis, int64_t pixel, Word constant)
      : length_(axis.output * pixel),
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
  void repeat_previous(Word* to) const { copy(to, to - length_, length_); }

  void pick(Word* to, const Word* from) const {
    write_margin(to, run_begin_, from, front_);
    if (run_end_ > run_begin_) copy(to + run_begin_, from + run_source_, run_end_ - run_begin_);
    write_margin(to + run_end_, length_ - run_end_, from, back_);
  }

 private:
  void copy(Word* to, const Word* from, int64_t count) const {
    // There may be too few rows for the threads.
    parallel_runs(count, kCheapGrain, [=, copy_bytes = copy_bytes_](int64_t begin, int64_t end) {
      copy_bytes(to + begin, from + begin, (end - begin) * sizeof(Word));
    });
  }

  void write_margin(Word* __restrict to, int64_t count, const Word* from,
                    const std::vector<int64_t>& sources) const {
    if (fills_) {
      std::fill_n(to, count, constant_);
    } else if (unit_ == 1) {
#pragma GCC unroll 4
      for (const int64_t source : sources) {
        *to++ = from[source];
      }
    } else {
      for (const int64_t source : sources) {
        copy_bytes_(to, from + source, unit_ * sizeof(Word));
        to += unit_;
      }
    }
  }

  Cast copy_bytes_ = find_cast(DType::UInt8, DType::UInt8);
  int64_t length_;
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
  const auto write_rows = [&](int64_t begin, int64_t end) {
    Word* to = results + begin * picker.length();
    int64_t previous = -1;
    for (int64_t plane = begin / rows.output; plane * rows.output < end; ++plane) {
      const int64_t source_plane = source_of(plane, axes);
      const int64_t top = plane * rows.output;
      const int64_t bottom = std::min(rows.output, end - top);
      for (int64_t row = std::max<int64_t>(begin - top, 0); row < bottom; ++row) {
        const int64_t source_row = source_plane < 0 ? -1 : rows.source(row);
        const int64_t source = source_row < 0 ? -1 : source_plane * rows.input + source_row;
        if (source < 0) {
          picker.fill(to);
        } else if (source == previous) {
          picker.repeat_previous(to);
        } else {
          picker.pick(to, sources + source * columns.input * pixel);
        }
        previous = source;
        to += picker.length();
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
  switch (element_size(out.dtype())) {
    case 1:
      only_for<DType::Bool, DType::UInt8, DType::Int8>();
      return pick_as<uint8_t>(out, input, axes, bytes);
    case 2:
      only_for<DType::Int16, DType::Float16, DType::BFloat16>();
      return pick_as<uint16_t>(out, input, axes, bytes);
    case 4:
      return pick_as<uint32_t>(out, input, axes, bytes);
    default:
      return pick_as<uint64_t>(out, input, axes, bytes);
  }
}

}  // namespace opsmith::cpu
