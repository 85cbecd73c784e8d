// The shape rule of every convolution.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/conv_geometry.h>

namespace opsmith::infer {

TensorSpec convolution(const Tensor& input, const Tensor& weight, OptionalTensor bias,
                       IntList stride, IntList padding, IntList dilation, bool transposed,
                       IntList output_padding, int64_t groups) {
  const ConvGeometry geometry(input.sizes(), weight.sizes(),
                              {stride, padding, dilation, transposed, output_padding, groups});
  check_same_dtype("weight", weight, "input", input);
  if (bias) {
    check_same_dtype("bias", *bias, "input", input);
    check_sizes("bias", *bias, {geometry.output_channels()});
  }

  TensorSpec result{geometry.output_sizes(), input.dtype()};
  if (has_channels_last_order(input) || has_channels_last_order(weight)) {
    checked_numel(result.sizes);
    result.strides = dense_strides(result.sizes, MemoryFormat::ChannelsLast);
  }
  return result;
}

}  // namespace opsmith::infer
