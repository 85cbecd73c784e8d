// Turns a fuzzer's input into decisions.
#pragma once

#include <opsmith/core/list.h>

#include <algorithm>
#include <cstring>

namespace opsmith::fuzz {

/// The first eight bytes seed a random stream, and each later byte alters one decision. So a short
/// input is already a whole case, and a small change to an input is a small change to its case.
class Choices {
 public:
  explicit Choices(uint64_t seed) : state_(seed) {}

  explicit Choices(List<uint8_t> input) {
    const size_t count = std::min(input.size(), sizeof state_);
    if (count != 0) std::memcpy(&state_, input.data(), count);
    rest_ = input.drop_first(count);
  }

  uint64_t bits() {
    state_ += 0x9e3779b97f4a7c15;
    if (rest_.empty()) return scramble(state_);
    const uint8_t change = rest_.front();
    rest_ = rest_.drop_first(1);
    return scramble(state_ ^ change);
  }

  size_t below(size_t count) { return bits() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

  int64_t between(int64_t lowest, int64_t highest) {
    return lowest + static_cast<int64_t>(below(highest - lowest + 1));
  }

  template <class T>
  T among(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

  template <class Options>
  auto& among(Options& options) {
    return options[below(std::size(options))];
  }

  /// An integer at which a sum, a product or a narrowing goes wrong.
  int64_t extreme_int() { return one_in(4) ? -huge_size() - between(0, 1) : huge_size(); }

  int64_t huge_size() {
    constexpr int64_t kOne = 1;
    return among<int64_t>({(kOne << 30) - 1, INT32_MAX, INT32_MAX, kOne << 31, (kOne << 32) + 1,
                           kOne << 52, (kOne << 59) + 1, kOne << 61, kOne << 62, INT64_MAX});
  }

  double extreme_float() {
    constexpr double kInfinity = __builtin_inf();
    const auto size = among<double>({__builtin_nan(""), kInfinity, 0, 5e-324, 1e-40, 1e-9, 65520,
                                     0x1p31, 0x1p63, 3e38, 1e39, 1.7e308});
    return one_in(3) ? -size : size;
  }

  /// The mixing step of SplitMix64.
  static uint64_t scramble(uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
  }

 private:
  uint64_t state_ = 0;
  List<uint8_t> rest_;
};

}  // namespace opsmith::fuzz
