// group_norm, instance_norm and batch_norm: measure pieces of channels, pool their moments, and
// rescale. The pieces depend on the sizes alone, so the thread count changes no bit.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/normalize/channel_loops.h>
#include <opsmith/kernels/cpu/normalize/layer_norm.h>
#include <opsmith/kernels/cpu/support/long_tasks.h>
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
/// Short groups are taken this many elements at a time: few enough for the first-level cache, or
/// enough to pay for the fence after streaming them.
constexpr int64_t kCachedBatch = 4096;
constexpr int64_t kStreamedBatch = 32768;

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

  /// The maps of the `size` channels of a group. `group` counts through those of all images.
  void map_group(int64_t group, int64_t size, const Moments& moments, double eps,
                 Rescale* maps) const {
    const double inverse_deviation = moments.inverse_deviation(eps);
    const int64_t first = group * size % channels;
    for (int64_t k = 0; k < size; ++k) {
      maps[k] = map(first + k, moments, inverse_deviation);
    }
    if (of_groups != nullptr) of_groups[group] = moments;
  }

  bool planar;
  PackedOperands operands;
  int64_t batch;
  int64_t channels;
  int64_t area;
  PackedValues<double> weights;
  PackedValues<double> biases;
  Moments* of_groups = nullptr;  // where to keep the moments of each group, if anywhere
};

/// Part of the operands, from element `start`, whose columns are measured and rescaled in tiles.
struct Matrix {
  int64_t start;
  int64_t rows;
  int64_t columns;

  /// How many tiles lie above one another, and side by side.
  int64_t bands() const { return (rows - 1) / ChannelTile::kMaxRows + 1; }
  int64_t strips() const { return (columns - 1) / ChannelTile::kMaxColumns + 1; }

  /// The rows of each band but the last, which has nearly as many.
  int64_t height() const { return (rows - 1) / bands() + 1; }

  /// Calls `visit(tile, band, column)` on threads.
  template <class Visit>
  void for_each_tile(const Visit& visit) const {
    const int64_t width = std::min(columns, ChannelTile::kMaxColumns);
    parallel_for(bands() * strips(), grain_for(height() * width), [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t band = index / strips();
        const int64_t row = band * height();
        const int64_t column = index % strips() * width;
        const ChannelTile tile{start + row * columns + column, std::min(height(), rows - row),
                               std::min(width, columns - column), columns};
        visit(tile, band, column);
      }
    });
  }
};

/// The moments of each column.
std::vector<Moments> measure_matrix(const PackedOperands& operands, const Matrix& matrix) {
  const int64_t bands = matrix.bands();
  const int64_t columns = matrix.columns;
  std::vector<Moments> parts(bands * columns);
  matrix.for_each_tile([&](const ChannelTile& tile, int64_t band, int64_t column) {
    measure_columns(operands, tile, &parts[band * columns + column]);
  });
  if (bands == 1) return parts;

  const int64_t last_rows = matrix.rows - (bands - 1) * matrix.height();
  const double last_share = static_cast<double>(last_rows) / static_cast<double>(matrix.height());
  parallel_for(columns, grain_for(bands * kPoolingCost), [&](int64_t begin, int64_t end) {
    for (int64_t column = begin; column < end; ++column) {
      parts[column] = pool_moments(&parts[column], bands, columns, last_share);
    }
  });
  parts.resize(columns);
  return parts;
}

/// `maps` has one for each column.
void rescale_matrix(const PackedOperands& operands, const Matrix& matrix,
                    const std::vector<Rescale>& maps) {
  matrix.for_each_tile([&](const ChannelTile& tile, int64_t /*band*/, int64_t column) {
    rescale_columns(operands, tile, &maps[column]);
  });
}

/// Planes too small for a vector are normalised as rows, with a parameter for each element.
void normalize_groups_as_rows(const Tensor& out, const Tensor& input, int64_t groups,
                              OptionalTensor weight, OptionalTensor bias, double eps) {
  const int64_t channels = input.size(1);
  const int64_t area = input.numel() / (input.size(0) * channels);
  const auto spread = [&](OptionalTensor parameter) -> std::optional<Tensor> {
    if (!parameter) return std::nullopt;
    return make_view(*parameter, {channels, area}, {parameter->stride(0), 0});
  };
  normalize_rows(out, input, spread(weight), spread(bias),
                 {.length = channels / groups * area, .groups = groups, .eps = eps});
}

/// A group is one run of memory, and is rescaled while it is still in the cache.
void normalize_planar_groups(const Images& images, int64_t groups, double eps) {
  const int64_t group_size = images.channels / groups;
  const int64_t length = group_size * images.area;
  const int64_t batch_elements = images.operands.outgrows_cache ? kStreamedBatch : kCachedBatch;
  const int64_t batch_size = std::max<int64_t>(batch_elements / length, 1);
  parallel_for(images.batch * groups, grain_for(length), [&](int64_t begin, int64_t end) {
    std::vector<Moments> moments(batch_size);
    std::vector<Rescale> maps(batch_size * group_size);
    for (int64_t first = begin; first < end; first += batch_size) {
      const int64_t count = std::min(batch_size, end - first);
      measure_rows(images.operands, {first * length, count, length}, moments.data());
      for (int64_t k = 0; k < count; ++k) {
        images.map_group(first + k, group_size, moments[k], eps, &maps[k * group_size]);
      }
      rescale_rows(images.operands, {first * length, count * group_size, images.area}, maps.data());
    }
  });
}

/// The same for groups that are long enough for the threads to share each one.
void normalize_long_planar_groups(const Images& images, int64_t groups, double eps) {
  const int64_t area = images.area;
  const int64_t group_size = images.channels / groups;
  const int64_t length = group_size * area;
  const auto normalize = [&](int64_t begin, int64_t end) {
    std::vector<Rescale> maps(group_size);
    for (int64_t group = begin; group < end; ++group) {
      const Moments moments = measure_in_pieces(images.operands, group * length, length);
      images.map_group(group, group_size, moments, eps, maps.data());
      parallel_for(length, kPieceLength, [&](int64_t first, int64_t last) {
        while (first < last) {
          const int64_t columns = std::min(area - first % area, last - first);
          const int64_t rows = columns == area ? (last - first) / area : 1;
          rescale_rows(images.operands, {group * length + first, rows, columns},
                       &maps[first / area]);
          first += rows * columns;
        }
      });
    }
  };
  parallel_for_divisible(images.batch * groups, 1, count_pieces(length), normalize);
}

/// An image is rescaled while it is still in the cache.
void normalize_channels_last_groups(const Images& images, int64_t groups, double eps) {
  const int64_t group_size = images.channels / groups;
  const int64_t length = images.area * images.channels;
  const auto image_at = [&](int64_t index) {
    return Matrix{index * length, images.area, images.channels};
  };
  const auto normalize = [&](int64_t begin, int64_t end) {
    std::vector<Rescale> maps(images.channels);
    for (int64_t index = begin; index < end; ++index) {
      const std::vector<Moments> of_channels = measure_matrix(images.operands, image_at(index));
      for (int64_t group = 0; group < groups; ++group) {
        const Moments moments = pool_moments(&of_channels[group * group_size], group_size);
        images.map_group(index * groups + group, group_size, moments, eps,
                         &maps[group * group_size]);
      }
      rescale_matrix(images.operands, image_at(index), maps);
    }
  };
  const int64_t tiles = image_at(0).bands() * image_at(0).strips();
  parallel_for_divisible(images.batch, grain_for(length), tiles, normalize);
}

void normalize_groups(const Images& images, int64_t groups, double eps) {
  if (!images.planar) {
    normalize_channels_last_groups(images, groups, eps);
  } else if (is_long_run(images.channels / groups * images.area)) {
    normalize_long_planar_groups(images, groups, eps);
  } else {
    normalize_planar_groups(images, groups, eps);
  }
}

/// The whole batch as one matrix in which each channel has neighbouring columns of its own, or
/// nothing if it is better read plane by plane.
std::optional<Matrix> as_one_matrix(const Images& images) {
  if (!images.planar) return Matrix{0, images.batch * images.area, images.channels};
  if (images.area < kMinPlaneArea) return Matrix{0, images.batch, images.channels * images.area};
  return std::nullopt;
}

std::vector<Moments> measure_channels(const Images& images) {
  const int64_t channels = images.channels;
  const int64_t area = images.area;
  std::vector<Moments> moments(channels);
  if (const auto matrix = as_one_matrix(images)) {
    const std::vector<Moments> of_columns = measure_matrix(images.operands, *matrix);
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
    return rescale_matrix(images.operands, *matrix, of_columns);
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
  const int64_t area = input.numel() / (input.size(0) * input.size(1));
  if (out.is_contiguous() && area < kMinPlaneArea) {
    return normalize_groups_as_rows(out, input, num_groups, weight, bias, eps);
  }
  normalize_groups(Images(out, input, weight, bias), num_groups, eps);
}

void instance_norm(const Tensor& out, const Tensor& input, OptionalTensor weight,
                   OptionalTensor bias, OptionalTensor running_mean, OptionalTensor running_var,
                   double momentum, double eps) {
  const int64_t channels = input.size(1);
  if (!running_mean) return cpu::group_norm(out, input, channels, weight, bias, eps);
  Images images(out, input, weight, bias);
  std::vector<Moments> of_planes(images.batch * channels);
  images.of_groups = of_planes.data();
  normalize_groups(images, channels, eps);

  const auto mean_over_images = [&](int64_t channel, double (Moments::*statistic)() const) {
    double sum = 0;
    for (int64_t image = 0; image < images.batch; ++image) {
      sum += (of_planes[image * channels + channel].*statistic)();
    }
    return sum / static_cast<double>(images.batch);
  };
  const auto area = static_cast<double>(images.area);
  update_running(*running_mean, momentum,
                 [&](int64_t channel) { return mean_over_images(channel, &Moments::mean); });
  update_running(*running_var, momentum, [&](int64_t channel) {
    return mean_over_images(channel, &Moments::variance) * area / (area - 1);
  });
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
