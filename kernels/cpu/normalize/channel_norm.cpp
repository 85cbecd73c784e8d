// group_norm and batch_norm: measure pieces of channels, pool their moments, and rescale. The
// pieces depend on the sizes alone, so the thread count changes no bit.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/normalize/channel_loops.h>
#include <opsmith/kernels/cpu/support/packed_tensor.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace opsmith::cpu {
namespace {

/// A plane with fewer elements would not fill the widest vector.
constexpr int64_t kMinPlaneArea = 16;
/// What it costs to pool one part, in elements.
constexpr int64_t kPoolingCost = 16;

/// The operands, with sizes [batch, channels, area], and the parameters of their channels.
struct Images {
  Images(const Tensor& out, const Tensor& input, OptionalTensor weight, OptionalTensor bias)
      : planar(out.is_contiguous()),
        operands(pack_operands(out, input,
                               planar ? MemoryFormat::Contiguous : MemoryFormat::ChannelsLast)),
        batch(input.size(0)),
        channels(input.size(1)),
        area(input.numel() / (batch * channels)),
        weights(weight),
        biases(bias) {}

  Rescale map(int64_t channel, const Moments& moments, double inverse_deviation) const {
    return {moments.center, moments.offset, inverse_deviation * weights.value_or(channel, 1),
            biases.value_or(channel, 0)};
  }

  bool planar;
  PackedOperands operands;
  int64_t batch;
  int64_t channels;
  int64_t area;
  PackedValues<double> weights;
  PackedValues<double> biases;
};

/// The operands read as `count` matrices, whose columns are measured and rescaled in tiles.
struct Matrices {
  int64_t count;
  int64_t rows;
  int64_t columns;

  /// How many tiles lie above one another in a matrix.
  int64_t bands() const { return (rows - 1) / ChannelTile::kMaxRows + 1; }

  /// Calls `visit(tile, matrix, band, column)` on threads.
  template <class Visit>
  void for_each_tile(const Visit& visit) const {
    const int64_t height = std::min(rows, ChannelTile::kMaxRows);
    const int64_t width = std::min(columns, ChannelTile::kMaxColumns);
    const int64_t strips = (columns - 1) / width + 1;
    parallel_for(count * bands() * strips, grain_for(height * width),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t index = begin; index < end; ++index) {
                     const int64_t matrix = index / strips / bands();
                     const int64_t band = index / strips % bands();
                     const int64_t row = band * height;
                     const int64_t column = index % strips * width;
                     const ChannelTile tile{(matrix * rows + row) * columns + column,
                                            std::min(height, rows - row),
                                            std::min(width, columns - column), columns};
                     visit(tile, matrix, band, column);
                   }
                 });
  }
};

/// The moments of each column of each matrix.
std::vector<Moments> measure_matrices(const PackedOperands& operands, const Matrices& matrices) {
  const int64_t bands = matrices.bands();
  const int64_t columns = matrices.columns;
  std::vector<Moments> parts(matrices.count * bands * columns);
  matrices.for_each_tile(
      [&](const ChannelTile& tile, int64_t matrix, int64_t band, int64_t column) {
        measure_columns(operands, tile, &parts[(matrix * bands + band) * columns + column]);
      });
  if (bands == 1) return parts;

  const int64_t last_rows = matrices.rows - (bands - 1) * ChannelTile::kMaxRows;
  const double last_share = static_cast<double>(last_rows) / ChannelTile::kMaxRows;
  std::vector<Moments> moments(matrices.count * columns);
  parallel_for(matrices.count * columns, grain_for(bands * kPoolingCost),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const Moments* first = &parts[i / columns * bands * columns + i % columns];
                   moments[i] = pool_moments(first, bands, columns, last_share);
                 }
               });
  return moments;
}

/// `maps` has one for each column of each matrix.
void rescale_matrices(const PackedOperands& operands, const Matrices& matrices,
                      const std::vector<Rescale>& maps) {
  matrices.for_each_tile(
      [&](const ChannelTile& tile, int64_t matrix, int64_t /*band*/, int64_t column) {
        rescale_columns(operands, tile, &maps[matrix * matrices.columns + column]);
      });
}

/// A group is one run of memory, and is rescaled while it is still in the cache.
void normalize_planar_groups(const Images& images, int64_t groups, double eps) {
  const int64_t group_size = images.channels / groups;
  const int64_t length = group_size * images.area;
  parallel_for(images.batch * groups, grain_for(length), [&](int64_t begin, int64_t end) {
    std::vector<Rescale> maps(group_size);
    for (int64_t group = begin; group < end; ++group) {
      Moments moments{};
      measure_rows(images.operands, {group * length, 1, length}, &moments);
      const double inverse_deviation = moments.inverse_deviation(eps);
      const int64_t first_channel = group % groups * group_size;
      for (int64_t k = 0; k < group_size; ++k) {
        maps[k] = images.map(first_channel + k, moments, inverse_deviation);
      }
      rescale_rows(images.operands, {group * length, group_size, images.area}, maps.data());
    }
  });
}

void normalize_channels_last_groups(const Images& images, int64_t groups, double eps) {
  const int64_t group_size = images.channels / groups;
  const Matrices matrices{images.batch, images.area, images.channels};
  const std::vector<Moments> of_channels = measure_matrices(images.operands, matrices);
  std::vector<Rescale> maps(of_channels.size());
  for (int64_t group = 0; group < images.batch * groups; ++group) {
    const Moments moments = pool_moments(&of_channels[group * group_size], group_size);
    const double inverse_deviation = moments.inverse_deviation(eps);
    const int64_t first_channel = group % groups * group_size;
    for (int64_t k = 0; k < group_size; ++k) {
      maps[group * group_size + k] = images.map(first_channel + k, moments, inverse_deviation);
    }
  }
  rescale_matrices(images.operands, matrices, maps);
}

/// The whole batch as one matrix in which each channel has neighbouring columns of its own, or
/// nothing if it is better read plane by plane.
std::optional<Matrices> as_one_matrix(const Images& images) {
  if (!images.planar) return Matrices{1, images.batch * images.area, images.channels};
  if (images.area < kMinPlaneArea) return Matrices{1, images.batch, images.channels * images.area};
  return std::nullopt;
}

std::vector<Moments> measure_channels(const Images& images) {
  const int64_t channels = images.channels;
  const int64_t area = images.area;
  std::vector<Moments> moments(channels);
  if (const auto matrix = as_one_matrix(images)) {
    const std::vector<Moments> of_columns = measure_matrices(images.operands, *matrix);
    const int64_t width = matrix->columns / channels;
    for (int64_t channel = 0; channel < channels; ++channel) {
      moments[channel] = pool_moments(&of_columns[channel * width], width);
    }
    return moments;
  }
  parallel_for(channels, grain_for(images.batch * area), [&](int64_t begin, int64_t end) {
    std::vector<Moments> of_planes(images.batch);
    for (int64_t channel = begin; channel < end; ++channel) {
      const ChannelTile planes{channel * area, images.batch, area, channels * area};
      measure_rows(images.operands, planes, of_planes.data());
      moments[channel] = pool_moments(of_planes.data(), images.batch);
    }
  });
  return moments;
}

void rescale_channels(const Images& images, const std::vector<Rescale>& maps) {
  const int64_t channels = images.channels;
  if (const auto matrix = as_one_matrix(images)) {
    std::vector<Rescale> of_columns;
    of_columns.reserve(matrix->columns);
    for (const Rescale& map : maps) {
      of_columns.insert(of_columns.end(), matrix->columns / channels, map);
    }
    return rescale_matrices(images.operands, *matrix, of_columns);
  }
  parallel_for(images.batch * channels, grain_for(images.area), [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end;) {
      const int64_t channel = plane % channels;
      const int64_t count = std::min(channels - channel, end - plane);
      rescale_rows(images.operands, {plane * images.area, count, images.area}, &maps[channel]);
      plane += count;
    }
  });
}

void normalize_by_running(const Images& images, const Tensor& running_mean,
                          const Tensor& running_var, double eps) {
  const PackedValues<double> means(running_mean);
  const PackedValues<double> variances(running_var);
  std::vector<Rescale> maps(images.channels);
  for (int64_t channel = 0; channel < images.channels; ++channel) {
    const Moments moments{means[channel], 0, variances[channel]};
    maps[channel] = images.map(channel, moments, 1 / std::sqrt(variances[channel] + eps));
  }
  rescale_channels(images, maps);
}

/// Moves each element of `running` toward `statistic(channel)`.
template <class Statistic>
void update_running(const Tensor& running, double momentum, const Statistic& statistic) {
  const int64_t channels = running.numel();
  std::vector<double> values(channels);
  load_run(values.data(), running.data(), running.dtype(), running.stride(0), channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    values[channel] = momentum * statistic(channel) + (1 - momentum) * values[channel];
  }
  store_run(values.data(), running.mutable_data(), running.dtype(), running.stride(0), channels);
}

}  // namespace

void group_norm(const Tensor& out, const Tensor& input, int64_t num_groups, OptionalTensor weight,
                OptionalTensor bias, double eps) {
  const Images images(out, input, weight, bias);
  if (images.planar) {
    normalize_planar_groups(images, num_groups, eps);
  } else {
    normalize_channels_last_groups(images, num_groups, eps);
  }
}

void batch_norm_by_running(const Tensor& out, const Tensor& input, OptionalTensor weight,
                           OptionalTensor bias, OptionalTensor running_mean,
                           OptionalTensor running_var, double eps) {
  normalize_by_running(Images(out, input, weight, bias), *running_mean, *running_var, eps);
}

void batch_norm_by_batch(const Tensor& out, const Tensor& input, OptionalTensor weight,
                         OptionalTensor bias, OptionalTensor running_mean,
                         OptionalTensor running_var, double momentum, double eps) {
  const Images images(out, input, weight, bias);
  const std::vector<Moments> moments = measure_channels(images);
  std::vector<Rescale> maps(images.channels);
  for (int64_t channel = 0; channel < images.channels; ++channel) {
    const Moments& own = moments[channel];
    // As in PyTorch, a constant channel becomes its bias even if eps is 0.
    const bool divides_by_zero = own.variance() == 0 && eps == 0;
    maps[channel] = images.map(channel, own, divides_by_zero ? 0 : own.inverse_deviation(eps));
  }
  rescale_channels(images, maps);

  if (!running_mean) return;
  const auto count = static_cast<double>(images.batch * images.area);
  update_running(*running_mean, momentum, [&](int64_t channel) { return moments[channel].mean(); });
  update_running(*running_var, momentum, [&](int64_t channel) {
    return moments[channel].variance() * count / (count - 1);
  });
}

}  // namespace opsmith::cpu
