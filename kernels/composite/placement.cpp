// Ops that put elements in other places by way of other ops: one_hot, slice_scatter and
// reverse_sequence.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/sequence_lengths.h>
#include <opsmith/ops.h>

#include <algorithm>

namespace opsmith::any_backend {
namespace {

/// Copying around a slice pays if the runs that it skips have this many elements.
constexpr int64_t kMinSkippedRun = 256;

int64_t count_classes(const Tensor& classes) {
  if (classes.numel() == 0) throw ValueError("num_classes must be given for an empty self");
  if (classes.device().is_meta()) {
    throw ValueError("num_classes must be given on meta, where self has no largest value");
  }
  // The kernel refuses a negative class.
  return std::clamp<int64_t>(opsmith::amax(classes).item<int64_t>(), 0, INT64_MAX - 1) + 1;
}

void check_lengths(const Tensor& lengths, int64_t steps) {
  for (const int64_t length : lengths.to_vector<int64_t>()) {
    if (length < 0 || length > steps) throw_bad_length(length, steps);
  }
}

/// The dimensions of a packed tensor, outermost first.
Dims memory_order(const Tensor& tensor) {
  Dims order;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const auto is_outside = [&](int64_t other) {
      return tensor.stride(other) >= tensor.stride(dim);
    };
    order.insert(std::ranges::count_if(order, is_outside), dim);
  }
  return order;
}

}  // namespace

Tensor one_hot(const Tensor& self, int64_t num_classes) {
  return opsmith::_one_hot(self, num_classes == -1 ? count_classes(self) : num_classes);
}

Tensor slice_scatter(const Tensor& self, const Tensor& src, int64_t dim,
                     std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
  Tensor result = any_backend::empty_like(self, {}, {}, {});
  const Tensor replaced = any_backend::slice(result, dim, start, end, step);
  infer::check_same_sizes("src", src, "the slice", replaced);
  if (src.device() != self.device()) {
    throw ValueError("src must be on ", self.device(), " like self, but is on ", src.device());
  }
  const auto keep = [&](int64_t first, std::optional<int64_t> last) {
    any_backend::slice(result, dim, first, last, 1)
        .copy_(any_backend::slice(self, dim, first, last, 1));
  };
  if (step == 1 && src.size(dim) * result.stride(dim) >= kMinSkippedRun) {
    const int64_t before = any_backend::slice(self, dim, 0, start.value_or(0), 1).size(dim);
    keep(0, before);
    keep(before + src.size(dim), {});
  } else {
    keep(0, {});
  }
  replaced.copy_(src);
  return result;
}

Tensor reverse_sequence(const Tensor& self, const Tensor& lengths, int64_t batch_dim,
                        int64_t time_dim) {
  infer::check_min_rank("self", self, 2);
  batch_dim = wrap_dim(batch_dim, self.dim(), "batch_dim");
  time_dim = wrap_dim(time_dim, self.dim(), "time_dim");
  if (batch_dim == time_dim) {
    throw ValueError("batch_dim and time_dim must differ, but both are dimension ", time_dim);
  }
  infer::check_dtype("lengths", lengths, {DType::Int32, DType::Int64});
  infer::check_sizes("lengths", lengths, {self.size(batch_dim)});
  if (lengths.device() != self.device()) {
    throw ValueError("lengths must be on ", self.device(), " like self, but is on ",
                     lengths.device());
  }
  // Empty sequences may have more steps than there is room for positions.
  if (self.numel() == 0) {
    if (!lengths.device().is_meta()) check_lengths(lengths, self.size(time_dim));
    return any_backend::empty_like(self, {}, {}, {});
  }

  Dims strides = Dims::filled(self.dim(), 0);
  strides[batch_dim] = self.size(time_dim);
  strides[time_dim] = 1;
  const Tensor positions =
      make_view(opsmith::_reversed_positions(lengths.to(DType::Int64), self.size(time_dim)),
                self.sizes(), strides);

  // A gather gives a contiguous result, so it sees the dimensions in the order that is to be kept.
  Tensor result = any_backend::empty_like(self, {}, {}, {});
  const Dims order = memory_order(result);
  opsmith::gather_out(any_backend::permute(result, order), any_backend::permute(self, order),
                      std::ranges::find(order, time_dim) - order.begin(),
                      any_backend::permute(positions, order));
  return result;
}

}  // namespace opsmith::any_backend
