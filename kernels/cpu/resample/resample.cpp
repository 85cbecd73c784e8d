// Padding, upsampling and their gradients, which differ only in their geometry.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/resample/methods.h>
#include <opsmith/kernels/cpu/support/row_buffer.h>

namespace opsmith::cpu {
namespace {

void resample(const Tensor& out, const Tensor& input, const ResampleGeometry& geometry,
              Scalar constant = 0) {
  if (input.numel() == 0) return cpu::fill(out, constant);
  const std::vector<ResampleAxis> axes = geometry.in_memory_order(out);
  if (axes.size() == 1 && axes[0].is_identity()) return cpu::copy(out, input);
  const Tensor packed =
      packed_in(out.is_contiguous() ? MemoryFormat::Contiguous : MemoryFormat::ChannelsLast, input);
  if (geometry.only_picks()) return pick(out, packed, axes, constant);
  mix(out, packed, axes);
}

}  // namespace

void pad(const Tensor& out, const Tensor& self, IntList pad, std::string_view mode,
         std::optional<double> value) {
  resample(out, self, ResampleGeometry::padding(self.sizes(), pad, mode), value.value_or(0));
}

void pad_backward(const Tensor& out, const Tensor& grad, IntList size, IntList pad,
                  std::string_view mode) {
  resample(out, grad, ResampleGeometry::padding(size, pad, mode).transposed());
}

void upsample(const Tensor& out, const Tensor& self, IntList output_size, FloatList scales,
              bool is_linear, bool align_corners) {
  resample(
      out, self,
      ResampleGeometry::upsampling(self.sizes(), output_size, scales, is_linear, align_corners));
}

void upsample_backward(const Tensor& out, const Tensor& grad, IntList size,
                       std::optional<FloatList> scales, bool is_linear, bool align_corners) {
  const auto forward = ResampleGeometry::upsampling(
      size, grad.sizes().drop_first(2), scales.value_or(FloatList()), is_linear, align_corners);
  resample(out, grad, forward.transposed());
}

}  // namespace opsmith::cpu
