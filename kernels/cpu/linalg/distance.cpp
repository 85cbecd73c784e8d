// cdist and pdist, one tile of the distances at a time. They always take differences: a matrix
// product would be faster for p = 2, but loses every digit for close points far from zero.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/linalg/distance_loops.h>
#include <opsmith/kernels/cpu/support/matrix_batch.h>
#include <opsmith/kernels/cpu/support/scratch.h>
#include <opsmith/kernels/cpu/support/zigzag.h>

#include <algorithm>
#include <cmath>

namespace opsmith::cpu {
namespace {

constexpr int64_t kTileSize = 64;
constexpr int64_t kSliceFeatures = 128;

/// About 10 microseconds' worth.
constexpr int64_t kDifferencesPerThread = 1 << 17;

/// A root and a store take about as long as this many differences.
constexpr int64_t kDifferencesPerResult = 16;

int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

int64_t count_tiles(int64_t points) { return (points - 1) / kTileSize + 1; }

/// How many of the points from `first` on are in its tile.
int64_t tile_size(int64_t points, int64_t first) { return std::min(kTileSize, points - first); }

int64_t grain_for_tiles(int64_t rows, int64_t columns, int64_t features) {
  return kDifferencesPerThread / rows / columns / (features + kDifferencesPerResult) + 1;
}

/// One distance, with the differences divided by the largest so that no power leaves the range.
double scaled_distance(const Source& point, const Source& other, int64_t features, double p) {
  const auto for_each_difference = [&](const auto& visit) {
    double own[kSliceFeatures];
    double others[kSliceFeatures];
    for (int64_t first = 0; first < features; first += kSliceFeatures) {
      const int64_t count = std::min(kSliceFeatures, features - first);
      convert({own, DType::Float64}, point.at(0, first), count);
      convert({others, DType::Float64}, other.at(0, first), count);
      for (int64_t k = 0; k < count; ++k) {
        visit(std::abs(own[k] - others[k]));
      }
    }
  };

  double largest = 0;
  for_each_difference([&](double difference) {
    if (difference > largest || std::isnan(difference)) largest = difference;
  });
  if (largest == 0 || !std::isfinite(largest)) return largest;

  double sum = 0;
  for_each_difference([&](double difference) { sum += std::pow(difference / largest, p); });
  return largest * std::pow(sum, 1 / p);
}

/// One thread's buffers for tiles of distances, which it computes in type T.
template <class T>
class TileMeasurer {
 public:
  TileMeasurer(int64_t row_points, int64_t column_points, int64_t features, double p)
      : padded_rows_(round_up(tile_size(row_points, 0), DistanceTile::kRowMultiple)),
        pitch_(round_up(tile_size(column_points, 0), DistanceTile::kColumnMultiple)),
        slice_(std::min(features, kSliceFeatures)),
        features_(features),
        p_(p),
        left_(padded_rows_ * slice_),
        right_(slice_ * pitch_),
        sums_(padded_rows_ * pitch_) {
    std::fill_n(left_.data(), padded_rows_ * slice_, T{0});
    std::fill_n(right_.data(), slice_ * pitch_, T{0});
  }

  /// The distances from the first `rows` points of `left` to the first `columns` of `right`.
  Source measure(const Source& left, int64_t rows, const Source& right, int64_t columns) {
    const DistanceTile tile{dtype_of<T>, p_, rows, columns, pitch_, sums_.data()};
    std::fill_n(sums_.data(), padded_rows_ * pitch_, T{0});
    for (int64_t first = 0; first < features_; first += slice_) {
      const int64_t count = std::min(slice_, features_ - first);
      convert({left_.data(), dtype_of<T>, 1, count}, left.at(0, first), count, rows);
      convert({right_.data(), dtype_of<T>, pitch_, 1}, right.at(0, first), count, columns);
      add_differences(tile, left_.data(), right_.data(), count);
    }
    if (take_roots(tile)) settle_doubts(tile, left, right);
    return {sums_.data(), dtype_of<T>, 1, pitch_};
  }

 private:
  void settle_doubts(const DistanceTile& tile, const Source& left, const Source& right) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      for (int64_t column = 0; column < tile.columns; ++column) {
        T& distance = sums_.data()[row * pitch_ + column];
        if (!std::isnan(distance)) continue;
        distance =
            static_cast<T>(scaled_distance(left.at(row, 0), right.at(column, 0), features_, p_));
      }
    }
  }

  int64_t padded_rows_;
  int64_t pitch_;
  int64_t slice_;
  int64_t features_;
  double p_;
  Scratch<T> left_;
  Scratch<T> right_;
  Scratch<T> sums_;
};

template <class T>
void measure_all_pairs(const Tensor& out, const MatrixBatch& left, const MatrixBatch& right,
                       double p) {
  const int64_t down = count_tiles(left.rows());
  const int64_t across = count_tiles(right.rows());
  const int64_t tiles = checked_numel(out.sizes().drop_last(2)) * down * across;
  const int64_t grain =
      grain_for_tiles(tile_size(left.rows(), 0), tile_size(right.rows(), 0), left.columns());
  const Target result{out.mutable_data(), out.dtype(), 1, right.rows()};

  parallel_for(tiles, grain, [&](int64_t begin, int64_t end) {
    TileMeasurer<T> measurer(left.rows(), right.rows(), left.columns(), p);
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t batch = tile / across / down;
      const int64_t row = tile / across % down * kTileSize;
      const int64_t column = tile % across * kTileSize;
      const int64_t rows = tile_size(left.rows(), row);
      const int64_t columns = tile_size(right.rows(), column);
      const Source distances =
          measurer.measure(left[batch].at(row, 0), rows, right[batch].at(column, 0), columns);
      convert(result.at(batch * left.rows() + row, column), distances, columns, rows);
    }
  });
}

/// Where pdist puts the distance from point `row` to the later point `column`.
int64_t pair_index(int64_t points, int64_t row, int64_t column) {
  return row * points - row * (row + 1) / 2 + (column - row - 1);
}

template <class T>
void measure_later_pairs(const Tensor& out, const MatrixBatch& matrix, double p) {
  const Source data = matrix[0];
  const int64_t points = matrix.rows();
  const int64_t bands = count_tiles(points);
  const int64_t grain = grain_for_tiles(kTileSize, points / 2, matrix.columns());
  const Target result{out.mutable_data(), out.dtype()};

  parallel_for(bands, grain, [&](int64_t begin, int64_t end) {
    TileMeasurer<T> measurer(points, points, matrix.columns(), p);
    for (int64_t band = begin; band < end; ++band) {
      const int64_t top = zigzag(band, bands) * kTileSize;
      const int64_t rows = tile_size(points, top);
      for (int64_t left = top; left < points; left += kTileSize) {
        const int64_t columns = tile_size(points, left);
        const Source distances = measurer.measure(data.at(top, 0), rows, data.at(left, 0), columns);
        for (int64_t row = top; row < top + rows; ++row) {
          const int64_t first = std::max(left, row + 1);
          convert(result.advanced(pair_index(points, row, first)),
                  distances.at(row - top, first - left), left + columns - first);
        }
      }
    }
  });
}

/// The slices' sums are added one by one, which in float would drift if there were very many.
bool needs_double(const Tensor& points) {
  return points.dtype() == DType::Float64 || points.size(-1) > 128 * kSliceFeatures;
}

}  // namespace

void cdist(const Tensor& out, const Tensor& x1, const Tensor& x2, double p) {
  const MatrixBatch left(x1, out.sizes().drop_last(2));
  const MatrixBatch right(x2, out.sizes().drop_last(2));
  if (needs_double(x1)) return measure_all_pairs<double>(out, left, right, p);
  measure_all_pairs<float>(out, left, right, p);
}

void pdist(const Tensor& out, const Tensor& self, double p) {
  const MatrixBatch matrix(self, {});
  if (needs_double(self)) return measure_later_pairs<double>(out, matrix, p);
  measure_later_pairs<float>(out, matrix, p);
}

}  // namespace opsmith::cpu
