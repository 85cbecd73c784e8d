#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/common/conv_geometry.h>
#include <opsmith/kernels/common/quantized_conv.h>

namespace opsmith::inline kernel_detail {
namespace {

/// A view [batch, channels, height, width] of an image or a batch of them.
Tensor as_images(const Tensor& tensor) {
  const Tensor volumes = as_volumes(tensor, 2);
  const auto without_depth = [](IntList all) { return Dims{all[0], all[1], all[3], all[4]}; };
  return make_view(volumes, without_depth(volumes.sizes()), without_depth(volumes.strides()));
}

/// A view [rows, columns, 1, 1] of a contiguous tensor.
Tensor as_pixels(const Tensor& tensor) {
  const int64_t columns = tensor.size(-1);
  const int64_t rows = checked_numel(tensor.sizes().drop_last(1));
  return make_view(tensor, {rows, columns, 1, 1}, {columns, 1, 1, 1});
}

}  // namespace

QuantizedConv QuantizedConv::of_conv2d(QuantizedTensor out, QuantizedTensor input,
                                       QuantizedTensor weight, OptionalTensor bias, IntList stride,
                                       IntList padding, IntList dilation, int64_t groups) {
  out.values = as_images(out.values);
  input.values = as_images(input.values);
  const ConvGeometry geometry(input.values.sizes(), weight.values.sizes(),
                              {stride, padding, dilation, false, {0}, groups});
  return {.out = std::move(out),
          .input = std::move(input),
          .weight = std::move(weight),
          .bias = bias,
          .height = geometry.axes()[1],
          .width = geometry.axes()[2],
          .groups = groups,
          .order = ZeroPointOrder::BeforeRounding};
}

QuantizedConv QuantizedConv::of_linear(QuantizedTensor out, QuantizedTensor input,
                                       QuantizedTensor weight, OptionalTensor bias) {
  out.values = as_pixels(out.values);
  input.values = as_pixels(input.values);
  const Tensor matrix = weight.values;
  weight.values = make_view(matrix, {matrix.size(0), matrix.size(1), 1, 1},
                            {matrix.stride(0), matrix.stride(1), 1, 1});
  return {.out = std::move(out),
          .input = std::move(input),
          .weight = std::move(weight),
          .bias = bias,
          .height = {},
          .width = {},
          .groups = 1,
          .order = ZeroPointOrder::AfterRounding};
}

}  // namespace opsmith::inline kernel_detail
