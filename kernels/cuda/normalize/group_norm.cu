// group_norm and instance_norm. A group is a row of a planar tensor, and neighbouring columns of a
// channels-last one.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cuda/normalize/images.h>

#include <opsmith/kernels/cuda/normalize/columns.cuh>
#include <opsmith/kernels/cuda/normalize/moments.cuh>
#include <opsmith/kernels/cuda/normalize/rows.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kUpdatingThreads = 128;

class Groups {
 public:
  Groups(int64_t count, int64_t channels)
      : count_(count), size_(channels / count), by_count_(count) {}

  int64_t size() const { return size_; }

  /// `slice` counts through the groups of all images.
  __device__ int64_t first_channel(int64_t slice) const {
    return (slice - by_count_.quotient(slice) * count_) * size_;
  }

 private:
  int64_t count_;
  int64_t size_;
  PositionDivider by_count_;
};

template <class T>
struct PlaneAffine {
  ChannelParameters<T> parameters;
  Groups groups;
  int64_t area;
  PositionDivider by_area{area};

  bool allows_packs() const { return area % kPackWidth == 0; }

  template <class Values>
  __device__ __forceinline__ void apply(Values& tile, int64_t row) const {
    const int64_t first = groups.first_channel(row);
    tile.transform_by_position([&](int64_t position) {
      const int64_t channel = first + by_area.quotient(position);
      const T weight = parameters.weight.value_or(channel, 1);
      const T bias = parameters.bias.value_or(channel, Rescaling<T>::kNoBias);
      return [=](T value, int /*item*/) { return std::fma(value, weight, bias); };
    });
  }
};

/// Where to keep the moments of each group, if anywhere.
struct GroupRecords {
  Moments* of_groups;

  __device__ void keep(const Moments& moments, const MapSite& site) const {
    if (site.records && of_groups != nullptr) of_groups[site.slice] = moments;
  }
};

template <class T>
struct GroupsOfRows : Rescaling<T> {
  using Summary = MomentSums<T>;

  GroupRecords records;
  double share;
  double eps;

  __device__ auto map(const Summary& summary, T first, const MapSite& site) const {
    const Moments moments = summary.moments(first, share);
    records.keep(moments, site);
    return this->rescale(moments, moments.inverse_deviation(eps));
  }
};

template <class T>
struct GroupsOfColumns : Rescaling<T> {
  using Summary = MomentSums<T>;

  ChannelParameters<T> parameters;
  Groups groups;
  GroupRecords records;
  double share;
  double eps;

  __device__ auto map(const Summary& summary, T first, const MapSite& site) const {
    const Moments moments = summary.moments(first, share);
    records.keep(moments, site);
    return parameters.rescale(groups.first_channel(site.slice) + site.member, moments,
                              moments.inverse_deviation(eps));
  }
};

void normalize_groups(const Tensor& out, const Images& images, int64_t count, OptionalTensor weight,
                      OptionalTensor bias, double eps, GroupRecords records) {
  const NormOperands operands(out, images.elements);
  const Groups groups(count, images.channels);
  const int64_t length = groups.size() * images.area;
  const double share = 1 / static_cast<double>(length);
  visit_computed(out.dtype(), [&]<class T>(std::type_identity<T>) {
    const ChannelParameters<T> parameters(weight, bias);
    if (images.is_planar) {
      normalize_rows(operands, PlainRows(images.as_lines({images.batch * count, length, 1})),
                     GroupsOfRows<T>{{}, records, share, eps},
                     PlaneAffine<T>{parameters, groups, images.area});
    } else {
      const LineView view = images.as_lines({images.batch, images.area, images.channels});
      normalize_columns(operands, Columns(view, groups.size()),
                        GroupsOfColumns<T>{{}, parameters, groups, records, share, eps});
    }
  });
}

/// Moves each channel's running statistics toward the means of those of its planes.
template <class T>
__global__ void __launch_bounds__(kUpdatingThreads)
    update_kernel(FloatsOut<T> means, FloatsOut<T> variances, const Moments* of_planes,
                  int64_t batch, int64_t channels, double unbiasing, double momentum) {
  const double weight = momentum / static_cast<double>(batch);
  for (int64_t channel = thread_in_grid(); channel < channels; channel += threads_in_grid()) {
    double mean = 0;
    double variance = 0;
    for (int64_t plane = channel; plane < batch * channels; plane += channels) {
      mean += of_planes[plane].mean();
      variance += of_planes[plane].variance;
    }
    means.set(channel, weight * mean + (1 - momentum) * means[channel]);
    variances.set(channel, weight * variance * unbiasing + (1 - momentum) * variances[channel]);
  }
}

}  // namespace

void group_norm(const Tensor& out, const Tensor& input, int64_t num_groups, OptionalTensor weight,
                OptionalTensor bias, double eps) {
  normalize_groups(out, Images(out, input), num_groups, weight, bias, eps, {nullptr});
}

void instance_norm(const Tensor& out, const Tensor& input, OptionalTensor weight,
                   OptionalTensor bias, OptionalTensor running_mean, OptionalTensor running_var,
                   double momentum, double eps) {
  const int64_t channels = input.size(1);
  if (!running_mean) return cuda::group_norm(out, input, channels, weight, bias, eps);
  const Images images(out, input);
  const Tensor memory = workspace(images.batch * channels * int64_t{sizeof(Moments)});
  auto* const of_planes = static_cast<Moments*>(memory.mutable_data());
  normalize_groups(out, images, channels, weight, bias, eps, {of_planes});

  const auto area = static_cast<double>(images.area);
  visit_computed(out.dtype(), [&]<class T>(std::type_identity<T>) {
    launch(update_kernel<T>, {blocks_for(channels, kUpdatingThreads), kUpdatingThreads},
           FloatsOut<T>(*running_mean, running_mean->stride(0)),
           FloatsOut<T>(*running_var, running_var->stride(0)), of_planes, images.batch, channels,
           area / (area - 1), momentum);
  });
}

}  // namespace opsmith::cuda
