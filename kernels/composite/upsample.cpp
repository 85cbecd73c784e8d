// The overloads of upsampling that take either sizes or factors.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {
namespace {

Dims scaled_sizes(IntList sizes, FloatList scale_factors) {
  if (scale_factors.size() != sizes.size()) {
    throw ValueError("scale_factors must have ", sizes.size(), " values, but has ",
                     scale_factors.size());
  }
  Dims scaled;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const double size = static_cast<double>(sizes[dim]) * scale_factors[dim];
    if (!(size >= 1 && size < 0x1p63)) {
      throw ValueError("scale_factors must give sizes from 1 to 2^63, but scales ", sizes[dim],
                       " by ", scale_factors[dim]);
    }
    scaled.push_back(static_cast<int64_t>(size));
  }
  return scaled;
}

}  // namespace

Tensor upsample(int64_t spatial_dims, const Tensor& input, std::optional<IntList> output_size,
                std::optional<FloatList> scale_factors, bool is_linear, bool align_corners) {
  infer::check_rank("input", input, spatial_dims + 2);
  if (output_size.has_value() == scale_factors.has_value()) {
    throw ValueError("exactly one of output_size and scale_factors must be given, but ",
                     output_size ? "both are" : "both are None");
  }
  const Dims sizes =
      output_size ? Dims(*output_size) : scaled_sizes(input.sizes().drop_first(2), *scale_factors);
  return opsmith::_upsample(input, sizes, scale_factors.value_or(FloatList()), is_linear,
                            align_corners);
}

}  // namespace opsmith::any_backend
