// The arithmetic of the norms' gradients, for every back end.
//
// The forward saves no statistics. One pass takes sums in float64 about an element of the set that
// is normalised, which is never so far from the mean that the variance cancels. A second maps each
// element to its gradient.
#pragma once

#include <cmath>
#include <cstdint>

namespace opsmith::inline kernel_detail {

/// The gradients of a row norm's weight and bias come in parts, each for this many rows.
inline constexpr int64_t kRowsPerBand = 32;

/// Sums over elements `x` and their gradients `g`, where `d` is `x` less a center.
struct NormSums {
  double offsets = 0;   // of d
  double squares = 0;   // of d * d
  double grads = 0;     // of g
  double products = 0;  // of g * d

  static constexpr NormSums of(double offset, double grad) {
    return {offset, offset * offset, grad, grad * offset};
  }

  constexpr NormSums operator+(const NormSums& other) const {
    return {offsets + other.offsets, squares + other.squares, grads + other.grads,
            products + other.products};
  }

  constexpr NormSums weighted(double weight) const {
    return {offsets, squares, grads * weight, products * weight};
  }
};

template <class T>
struct NormMap {
  T center;
  T scale;
  T offset;
  T slope;
  T shift;

  constexpr T normalized(T input) const { return (input - center) * scale + offset; }
  constexpr T gradient(T weighted_grad, T input) const {
    return weighted_grad * scale + (normalized(input) * slope + shift);
  }
};

enum class NormKind : uint8_t { Centered, Batch, RootMeanSquare };

/// The mean and the deviation of a set, whose elements are computed in `T`.
template <class T>
class NormStatistics {
 public:
  /// The center of a root mean square is 0.
  constexpr NormStatistics(NormKind kind, double center, const NormSums& sums, int64_t count,
                           double eps)
      : center_(center),
        share_(1 / static_cast<double>(count)),
        mean_share_(kind == NormKind::RootMeanSquare ? 0 : share_),
        offset_(sums.offsets * mean_share_) {
    const double difference = sums.squares * share_ - offset_ * offset_;
    const double variance = (difference < 0 ? 0 : difference) + eps;
    scale_ = kind == NormKind::Batch && variance == 0 ? 0 : 1 / std::sqrt(variance);
  }

  /// The sum of the gradients times the normalised elements.
  constexpr double correlation(const NormSums& sums) const {
    return scale_ * (sums.products - offset_ * sums.grads);
  }

  /// `weighted` is of the whole set, with each gradient multiplied by its weight.
  constexpr NormMap<T> map(const NormSums& weighted) const {
    const auto rounded = static_cast<T>(center_ + offset_);
    return {rounded, static_cast<T>(scale_), static_cast<T>((rounded - center_ - offset_) * scale_),
            static_cast<T>(-scale_ * share_ * correlation(weighted)),
            static_cast<T>(-scale_ * mean_share_ * weighted.grads)};
  }

 private:
  double center_;
  double share_;
  double mean_share_;
  double offset_;  // from the center to the mean
  double scale_ = 0;
};

/// The sets of group_norm and batch_norm. Their sums are taken in cells, one for each channel of
/// each part of the batch. For group_norm the parts are the images.
struct ChannelSets {
  int64_t parts;
  int64_t channels;
  int64_t groups;  // 0 for batch_norm

  constexpr bool is_by_batch() const { return groups == 0; }
  constexpr NormKind kind() const { return is_by_batch() ? NormKind::Batch : NormKind::Centered; }
  constexpr int64_t count() const { return is_by_batch() ? channels : parts * groups; }
  constexpr int64_t cells_in_set() const { return is_by_batch() ? parts : channels / groups; }

  constexpr int64_t cell(int64_t set, int64_t index) const {
    return is_by_batch() ? index * channels + set : set * cells_in_set() + index;
  }
  constexpr int64_t set_of(int64_t cell) const {
    return is_by_batch() ? cell % channels : cell / cells_in_set();
  }
};

}  // namespace opsmith::inline kernel_detail
