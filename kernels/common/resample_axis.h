// What padding and upsampling do along one dimension. It is all constexpr, so devices can run it.
#pragma once

#include <cstdint>

namespace opsmith::inline kernel_detail {

enum class Resampling : uint8_t {
  Constant,
  Reflect,
  Symmetric,
  Circular,
  Replicate,
  Nearest,
  Linear,
};

/// A sparse matrix from `input` elements to `output` ones. Gradients apply its transpose.
struct ResampleAxis {
  int64_t input = 1;
  int64_t output = 1;
  Resampling kind = Resampling::Constant;
  int64_t before = 0;  // the padding in front; if negative, the first elements are cut off
  // Before it is rounded or brought inside, output `o` lies at `start + step * o` in the input.
  double start = 0;
  double step = 1;
  bool is_transposed = false;

  constexpr bool is_identity() const { return input == output && start == 0 && step == 1; }
  constexpr int64_t read_length() const { return is_transposed ? output : input; }
  constexpr int64_t written_length() const { return is_transposed ? input : output; }

  /// The element that an output copies, or -1 for the constant. Not for `Linear`.
  constexpr int64_t source(int64_t place) const {
    if (kind == Resampling::Nearest) return static_cast<int64_t>(inside(nearest_position(place)));
    const int64_t index = place - before;
    if (index >= 0 && index < input) return index;
    if (kind == Resampling::Constant) return -1;
    if (kind == Resampling::Replicate) return index < 0 ? 0 : input - 1;
    if (kind == Resampling::Circular) return index < 0 ? index + period() : index - period();
    return index < 0 ? mirrored_in_front(index) : mirrored_behind(index);
  }

  /// Calls `visit(index, weight)` for each element that is summed into `place`, in rising order.
  /// No weight is 0. Not for an axis that adds constants.
  template <class Visit>
  constexpr void for_each_tap(int64_t place, const Visit& visit) const {
    if (!is_transposed) {
      const Blend taps = blend(place);
      visit(taps.first, 1 - taps.share_of_next);
      if (taps.share_of_next > 0) visit(taps.first + 1, taps.share_of_next);
    } else if (kind >= Resampling::Replicate) {
      for_each_neighbouring_reader(place, visit);
    } else {
      for_each_copy(place, visit);
    }
  }

 private:
  struct Blend {
    int64_t first;
    double share_of_next;

    constexpr int64_t last() const { return share_of_next > 0 ? first + 1 : first; }
  };

  constexpr int64_t edge_repeats() const { return kind == Resampling::Symmetric ? 1 : 0; }
  constexpr int64_t mirrored_in_front(int64_t index) const { return -index - edge_repeats(); }
  constexpr int64_t mirrored_behind(int64_t index) const {
    return 2 * (input - 1) + edge_repeats() - index;
  }

  /// What is cut off does not come round again.
  constexpr int64_t period() const {
    const int64_t after = output - input - before;
    return input + (before < 0 ? before : 0) + (after < 0 ? after : 0);
  }

  constexpr double inside(double position) const {
    const auto last = static_cast<double>(input - 1);
    return position > last ? last : (position > 0 ? position : 0);
  }

  /// In float32 while that can count the elements, so as to pick those that PyTorch picks.
  constexpr double nearest_position(int64_t place) const {
    constexpr int64_t kLongest = int64_t{1} << 24;
    if (input > kLongest || output > kLongest) return step * static_cast<double>(place);
    return static_cast<float>(step) * static_cast<float>(place);
  }

  constexpr Blend blend(int64_t place) const {
    if (kind != Resampling::Linear) return {source(place), 0};
    const double position = inside(start + step * static_cast<double>(place));
    const auto first = static_cast<int64_t>(position);
    return {first, position - static_cast<double>(first)};
  }

  /// Where sources never fall, the outputs that read an element are one run. Its start is guessed
  /// and then corrected, so that no rounding can make the transpose disagree with `blend`.
  template <class Visit>
  constexpr void for_each_neighbouring_reader(int64_t element, const Visit& visit) const {
    const double guess = (static_cast<double>(element - 1) - start) / step;
    int64_t place = 0;
    if (guess > 0) {
      place = guess < static_cast<double>(output) ? static_cast<int64_t>(guess) : output;
    }
    while (place > 0 && blend(place - 1).last() >= element) {
      --place;
    }
    for (; place < output; ++place) {
      const Blend taps = blend(place);
      if (taps.first > element) return;
      if (taps.last() < element) continue;
      visit(place, taps.first == element ? 1 - taps.share_of_next : taps.share_of_next);
    }
  }

  /// An element appears at most once in each margin.
  template <class Visit>
  constexpr void for_each_copy(int64_t element, const Visit& visit) const {
    const auto visit_if_kept = [&](int64_t index) {
      if (index + before >= 0 && index + before < output) visit(index + before, 1.0);
    };
    const bool wraps = kind == Resampling::Circular;
    const int64_t in_front = wraps ? element - period() : mirrored_in_front(element);
    const int64_t behind = wraps ? element + period() : mirrored_behind(element);
    if (in_front < 0) visit_if_kept(in_front);
    visit_if_kept(element);
    if (behind >= input) visit_if_kept(behind);
  }
};

}  // namespace opsmith::inline kernel_detail
