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
    result.strides = dense_strides(result.sizes, MemoryFormat::ChannelsLast);
  }
  return result;
}

TensorSpec convolution_weight_backward(const Tensor& grad, const Tensor& input, IntList size,
                                       IntList stride, IntList padding, IntList dilation,
                                       int64_t groups) {
  checked_numel(size);
  const Dims most =
      ConvGeometry(input.sizes(), size, {stride, padding, dilation, false, {0}, groups})
          .output_sizes();
  check_same_dtype("grad", grad, "input", input);
  check_rank("grad", grad, input.dim());
  for (int64_t dim = 0; dim < grad.dim(); ++dim) {
    const bool fits = dim < 2 ? grad.size(dim) == most[dim] : grad.size(dim) <= most[dim];
    if (!fits) check_sizes("grad", grad, most);
  }

  TensorSpec result{size, input.dtype()};
  if (has_channels_last_order(input) || has_channels_last_order(grad)) {
    result.strides = dense_strides(size, MemoryFormat::ChannelsLast);
  }
  return result;
}

}  // namespace opsmith::infer
