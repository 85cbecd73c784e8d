// The overloads of repeat_interleave.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/repeat_counts.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {
namespace {

/// A tensor, and the dimension whose slices are to be repeated.
struct Slices {
  Tensor source;
  int64_t dim;

  int64_t count() const { return source.size(dim); }
};

Slices slices_of(const Tensor& self, std::optional<int64_t> dim) {
  if (!dim) return {opsmith::reshape(self.rename({}), {self.numel()}), 0};
  if (self.dim() == 0) throw IndexError("dim must be None for a 0-d self, but is ", *dim);
  return {self, wrap_dim(*dim, self.dim())};
}

/// Only these three numbers leave a device.
int64_t total_of(const Tensor& counts) {
  if (counts.numel() == 0) return 0;
  check_repeat_count(opsmith::amin(counts).item<int64_t>());
  const Tensor totals = opsmith::cumsum(counts, 0);
  if (opsmith::amin(totals).item<int64_t>() < 0) throw_repeats_overflow();  // they wrap
  return opsmith::select(totals, 0, -1).item<int64_t>();
}

/// Each position of a 1-d `repeats`, as often as it says, in int64.
Tensor positions_of(const Tensor& repeats, std::optional<int64_t> output_size) {
  if (output_size && *output_size < 0) {
    throw ValueError("output_size must not be negative, but is ", *output_size);
  }
  if (!output_size && repeats.device().is_meta()) {
    throw ValueError("output_size must be given on meta, where repeats has no values to add up");
  }
  const Tensor counts = repeats.to(DType::Int64);
  // A device checks `output_size` in the kernel, so that the host need not wait for it.
  if (output_size && !counts.device().is_cpu() && counts.numel() != 0) {
    return opsmith::_repeat_interleave(counts, *output_size);
  }
  const int64_t total = total_of(counts);
  check_repeats_total(output_size.value_or(total), total);
  return opsmith::_repeat_interleave(counts, total);
}

}  // namespace

Tensor repeat_positions(const Tensor& repeats, std::optional<int64_t> output_size) {
  infer::check_rank("repeats", repeats, 1);
  infer::check_fits("the last position of repeats", repeats.numel() - 1, repeats.dtype());
  return positions_of(repeats, output_size).to(repeats.dtype());
}

Tensor repeat_slices(const Tensor& self, const Tensor& repeats, std::optional<int64_t> dim,
                     std::optional<int64_t> output_size) {
  infer::check_dtype("repeats", repeats, {DType::Int32, DType::Int64});
  infer::check_rank("repeats", repeats, 0, 1);
  if (repeats.device() != self.device()) {
    throw ValueError("repeats must be on ", self.device(), " like self, but is on ",
                     repeats.device());
  }
  const Slices slices = slices_of(self, dim);
  if (repeats.numel() != 1 && repeats.numel() != slices.count()) {
    throw ValueError("repeats must have one count, or one for each of the ", slices.count(),
                     dim ? " slices" : " elements", " of self, but has ", repeats.numel());
  }
  // Empty slices may be too many to count one by one.
  if (self.numel() == 0 && slices.count() > repeats.numel() && !repeats.device().is_meta()) {
    const auto count = repeats.item<int64_t>();
    check_repeat_count(count);
    return opsmith::repeat_interleave(self, count, dim, output_size);
  }
  const Tensor counts = opsmith::expand(repeats, {slices.count()});
  return opsmith::index_select(slices.source, slices.dim, positions_of(counts, output_size));
}

Tensor repeat_slices_evenly(const Tensor& self, int64_t repeats, std::optional<int64_t> dim,
                            std::optional<int64_t> output_size) {
  const Slices slices = slices_of(self, dim);
  const Tensor& source = slices.source;
  Dims sizes = source.sizes();
  sizes[slices.dim] = checked_numel({slices.count(), repeats});
  if (output_size) check_repeats_total(*output_size, sizes[slices.dim]);

  // There is no room for the dimension that is added below.
  if (sizes.size() == kMaxRank && checked_numel(sizes) != 0) {
    const Tensor each = opsmith::arange(slices.count(), DType::Int64, self.device());
    return opsmith::index_select(source, slices.dim, repeat_slices_evenly(each, repeats, 0, {}));
  }
  Tensor result = allocate(sizes, self.dtype(), self.device());
  if (result.numel() == 0) return result;

  // The copies of a slice lie along a dimension of their own, over which the source is broadcast.
  Dims split_sizes = source.sizes();
  Dims source_strides = source.strides();
  split_sizes.insert(slices.dim + 1, repeats);
  source_strides.insert(slices.dim + 1, 0);
  make_view(result, split_sizes, dense_strides(split_sizes))
      .copy_(make_view(source, split_sizes, source_strides));
  return result;
}

}  // namespace opsmith::any_backend
