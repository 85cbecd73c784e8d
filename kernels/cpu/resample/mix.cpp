// Resampling by weighted sums. A tile of the result takes a pass for each axis, outermost first,
// through two buffers that stay in the cache. Each output collects its own taps, so nothing
// scatters, and the tiles change no bit.
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/resample/loops.h>
#include <opsmith/kernels/cpu/resample/methods.h>
#include <opsmith/kernels/cpu/support/packed_tensor.h>
#include <opsmith/kernels/cpu/support/row_buffer.h>
#include <opsmith/kernels/cpu/support/scratch.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

constexpr int64_t kTileElements = 4096;

/// Longer sums are taken in float64.
constexpr int64_t kMostFloatTaps = 256;

/// Tables cost more than they save for fewer elements across an axis.
constexpr int64_t kFewestLinesForTables = 8;

/// The weighted sums along the middle of [outer, length, pixel].
template <class T>
class Pass {
 public:
  /// The length runs through both axes. Most passes need only one, and leave `major` a unit.
  Pass(const ResampleAxis& major, const ResampleAxis& minor, int64_t outer, int64_t pixel)
      : outer_(outer),
        pixel_(pixel),
        read_(major.read_length() * minor.read_length()),
        written_(major.written_length() * minor.written_length()) {
    starts_.reserve(written_ + 1);
    sources_.reserve(2 * written_);
    weights_.reserve(2 * written_);
    starts_.push_back(0);
    std::vector<std::pair<int64_t, double>> lines;
    for (int64_t line = 0; line < major.written_length(); ++line) {
      lines.clear();
      major.for_each_tap(line, [&](int64_t source, double weight) {
        lines.emplace_back(source * minor.read_length(), weight);
      });
      for (int64_t place = 0; place < minor.written_length(); ++place) {
        for (const auto& [first, share] : lines) {
          add_taps(minor, place, first, share);
        }
        starts_.push_back(std::ssize(sources_));
      }
    }
    if (shuffles()) arrange_as_shuffles();
  }

  /// Whether its pixels are too short for a vector, which must then run along the axis.
  bool shuffles() const { return pixel_ < loops_.lanes; }

  int64_t pixel() const { return pixel_; }
  IndexRange all_sources() const { return {0, read_}; }
  IndexRange all_places() const { return {0, written_}; }
  int64_t results_of_a_slice() const { return outer_ * written_ * pixel_; }

  /// What these places read. Not if it `shuffles`.
  IndexRange reach(IndexRange places) const {
    const auto first = sources_.begin() + starts_[places.begin];
    const auto last = sources_.begin() + starts_[places.end];
    if (first == last) return {};
    const auto [lowest, highest] = std::minmax_element(first, last);
    return {*lowest, *highest + 1};
  }

  /// `from` holds `sources` of each line, and `to` gets `places`. Shuffles take only whole lines.
  void run(T* to, const T* from, int64_t slices, IndexRange sources, IndexRange places) const {
    const int64_t lines = slices * outer_;
    if (shuffles()) {
      const TapShuffles<T> taps{starts_.data(),  sources_.data(), picks_.data(),
                                weights_.data(), read_ * pixel_,  written_ * pixel_};
      return loops_.mix_lanes(to, from, taps, lines);
    }
    for (int64_t line = 0; line < lines; ++line) {
      loops_.mix_pixels(to + line * places.size() * pixel_, from + line * sources.size() * pixel_,
                        sources.begin, {starts_.data(), sources_.data(), weights_.data()}, places,
                        pixel_);
    }
  }

 private:
  void add_taps(const ResampleAxis& axis, int64_t place, int64_t first, double share) {
    axis.for_each_tap(place, [&](int64_t source, double weight) {
      sources_.push_back(first + source);
      weights_.push_back(static_cast<T>(share * weight));
    });
  }

  /// A term's window starts at the lowest element that some lane needs next, and serves every lane
  /// whose next tap is in it. So a lane still adds its taps in their order.
  void arrange_as_shuffles() {
    const std::vector<int64_t> starts = std::exchange(starts_, {0});
    const std::vector<int64_t> sources = std::exchange(sources_, {});
    const std::vector<T> weights = std::exchange(weights_, {});
    const int64_t lanes = loops_.lanes;
    const int64_t length = written_ * pixel_;
    const int64_t last_window = std::max<int64_t>(read_ * pixel_ - lanes, 0);
    picks_.reserve(sources.size() * pixel_ + lanes);
    weights_.reserve(picks_.capacity());
    struct Lane {
      IndexRange taps_left;
      int64_t channel;
    };
    std::vector<Lane> cursors(std::min(lanes, length));
    const auto next_source = [&](const Lane& lane) {
      if (lane.taps_left.size() == 0) return INT64_MAX;
      return sources[lane.taps_left.begin] * pixel_ + lane.channel;
    };

    for (int64_t start = 0; start < length; start += lanes) {
      const int64_t element = std::min(start, length - std::ssize(cursors));
      int64_t place = element / pixel_;
      int64_t channel = element % pixel_;
      for (Lane& lane : cursors) {
        lane = {{starts[place], starts[place + 1]}, channel};
        if (++channel == pixel_) {
          channel = 0;
          ++place;
        }
      }
      while (true) {
        int64_t lowest = INT64_MAX;
        for (const Lane& lane : cursors) {
          lowest = std::min(lowest, next_source(lane));
        }
        if (lowest == INT64_MAX) break;
        const int64_t window = std::min(lowest, last_window);
        size_t slot = picks_.size();
        sources_.push_back(window);
        picks_.resize(slot + lanes);
        weights_.resize(slot + lanes);
        for (Lane& lane : cursors) {
          if (const int64_t pick = next_source(lane) - window; pick < lanes) {
            picks_[slot] = static_cast<LaneIndex<T>>(pick);
            weights_[slot] = weights[lane.taps_left.begin++];
          }
          ++slot;
        }
      }
      starts_.push_back(std::ssize(sources_));
    }
  }

  ResampleLoops<T> loops_ = ResampleLoops<T>::best();
  int64_t outer_;  // the lines in a slice
  int64_t pixel_;
  int64_t read_;
  int64_t written_;
  // A TapRows, or a TapShuffles whose windows are the sources.
  std::vector<int64_t> starts_;
  std::vector<int64_t> sources_;
  std::vector<T> weights_;
  std::vector<LaneIndex<T>> picks_;
};

/// Where the width of channels-last images shrinks a lot, a pass over the height alone would mostly
/// make pixels that the next one skips.
bool joins_next(List<ResampleAxis> axes) {
  constexpr int64_t kLongPixel = 16;
  return axes.size() == 3 && !axes[0].is_identity() && axes[1].kind == Resampling::Linear &&
         !axes[1].is_transposed && axes[1].input > 2 * axes[1].output && axes[2].is_identity() &&
         axes[2].input >= kLongPixel;
}

/// The first axis that changes cuts a plane into slices, within which the later passes work. A tile
/// is a band of one plane's slices, or some whole planes.
template <class T>
class Mixer {
 public:
  Mixer(const Tensor& out, const Tensor& input, List<ResampleAxis> axes)
      : results_{out.mutable_data(), out.dtype()}, sources_{input.data(), input.dtype()} {
    int64_t pixel = input.numel();
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      const ResampleAxis major = joins_next(axes.drop_first(dim)) ? axes[dim++] : ResampleAxis{};
      const ResampleAxis& axis = axes[dim];
      pixel /= major.read_length() * axis.read_length();
      const bool is_in_slice = !passes_.empty();
      if (!axis.is_identity()) passes_.emplace_back(major, axis, slice_, pixel);
      if (is_in_slice) slice_ *= major.written_length() * axis.written_length();
      if (passes_.empty()) planes_ *= axis.input;
    }
    const Pass<T>& first = passes_.front();
    widest_slice_ = first.pixel();
    for (const Pass<T>& pass : later_passes()) {
      widest_slice_ = std::max(widest_slice_, pass.results_of_a_slice());
    }

    // Shuffles take several rows at once. Those of a volume's slice are enough by themselves.
    const int64_t step = passes_.back().shuffles() && passes_.size() <= 2 ? kShuffledRows : 1;
    const int64_t slices = first.all_places().size();
    band_ = divide_up(kTileElements, widest_slice_ * step) * step;
    if (first.shuffles() || band_ >= slices) {
      const int64_t plane = std::max(slices, first.all_sources().size()) * widest_slice_;
      const int64_t plane_step = first.shuffles() ? step : 1;
      band_ = slices;
      group_ = std::min(planes_, divide_up(kTileElements, plane * plane_step) * plane_step);
    }
    bands_ = divide_up(slices, band_);
  }

  void run() const {
    const int64_t tile = group_ * band_ * widest_slice_;
    const auto run_tiles = [&](int64_t begin, int64_t end) {
      Scratch<T> even(passes_.size() > 1 ? tile : 0);
      Scratch<T> odd(passes_.size() > 2 ? tile : 0);
      Buffers buffers{{}, {}, {even.data(), odd.data()}};
      for (int64_t index = begin; index < end; ++index) {
        run_tile(index, buffers);
      }
    };
    parallel_for(divide_up(planes_, group_) * bands_, divide_up(kParallelGrain, tile), run_tiles);
  }

 private:
  struct Buffers {
    RowBuffer<T> of_input;
    RowBuffer<T> of_result;
    T* between[2];
  };

  List<Pass<T>> later_passes() const { return List<Pass<T>>(passes_).drop_first(1); }

  void run_tile(int64_t index, Buffers& buffers) const {
    const Pass<T>& first = passes_.front();
    const int64_t plane = index / bands_ * group_;
    const int64_t planes = std::min(group_, planes_ - plane);
    const IndexRange places = first.all_places().from(index % bands_ * band_, band_);
    const IndexRange reach = bands_ == 1 ? first.all_sources() : first.reach(places);
    const int64_t slices = planes * places.size();
    const int64_t first_read = plane * first.all_sources().size() + reach.begin;
    const int64_t first_written = plane * first.all_places().size() + places.begin;

    const T* from = buffers.of_input.read(sources_.advanced(first_read * first.pixel()), 1,
                                          planes * reach.size() * first.pixel());
    const auto run_passes = [&](T* result) {
      for (size_t turn = 0; turn < passes_.size(); ++turn) {
        const Pass<T>& pass = passes_[turn];
        T* const to = turn + 1 == passes_.size() ? result : buffers.between[turn % 2];
        if (turn == 0) {
          pass.run(to, from, planes, reach, places);
        } else {
          pass.run(to, from, slices, pass.all_sources(), pass.all_places());
        }
        from = to;
      }
    };
    buffers.of_result.write(results_.advanced(first_written * slice_), 1, slices * slice_,
                            run_passes);
  }

  Target results_;
  Source sources_;
  std::vector<Pass<T>> passes_;
  int64_t planes_ = 1;
  int64_t slice_ = 1;     // its elements in the result
  int64_t widest_slice_;  // and after any pass
  int64_t band_;          // the slices of a plane in a tile
  int64_t bands_;
  int64_t group_ = 1;  // the planes in a tile
};

/// A few long sequences, such as the channels of a sound.
template <class T>
void mix_without_tables(const Tensor& out, const Tensor& input, const ResampleAxis& axis,
                        int64_t lines) {
  constexpr int64_t kChunk = 256;
  const PackedValues<T> values(input);
  const Target results{out.mutable_data(), out.dtype(), 1, axis.written_length()};
  parallel_for(axis.written_length(), kParallelGrain / lines, [&](int64_t begin, int64_t end) {
    const T* const sources = values.data();
    const int64_t length = axis.read_length();
    T sums[kFewestLinesForTables][kChunk];
    for (int64_t start = begin; start < end; start += kChunk) {
      const int64_t count = std::min(kChunk, end - start);
      std::fill_n(sums[0], lines * kChunk, T{0});
      for (int64_t i = 0; i < count; ++i) {
        axis.for_each_tap(start + i, [&](int64_t source, double weight) {
#pragma GCC unroll 1
          for (int64_t line = 0; line < lines; ++line) {
            sums[line][i] += static_cast<T>(weight) * sources[line * length + source];
          }
        });
      }
      convert(results.at(0, start), {sums, dtype_of<T>, 1, kChunk}, count, lines);
    }
  });
}

/// Only gradients have many taps: at the edges of a replication, and for each step of an
/// upsampling.
bool has_long_sums(const ResampleAxis& axis) {
  if (!axis.is_transposed || axis.kind < Resampling::Replicate) return false;
  const int64_t after = axis.output - axis.input - axis.before;
  const int64_t taps = axis.kind == Resampling::Replicate ? std::max(axis.before, after)
                                                          : 2 * axis.output / axis.input;
  return taps > kMostFloatTaps;
}

}  // namespace

void mix(const Tensor& out, const Tensor& input, List<ResampleAxis> axes) {
  const DType dtype = std::ranges::any_of(axes, has_long_sums) ? DType::Float64 : out.dtype();
  const int64_t lines = input.numel() / axes.back().read_length();
  const bool has_few_lines = lines < kFewestLinesForTables && out.is_contiguous() &&
                             std::ranges::all_of(axes.drop_last(1), &ResampleAxis::is_identity);
  visit_computed(dtype, [&]<class T>(std::type_identity<T>) {
    if (has_few_lines) return mix_without_tables<T>(out, input, axes.back(), lines);
    Mixer<T>(out, input, axes).run();
  });
}

}  // namespace opsmith::cpu
