// Shape rules of the 8-bit ops. The values of the scales are left to the kernels.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/conv_geometry.h>

namespace opsmith::infer {
namespace {

constexpr DTypeSet kByteDTypes{DType::UInt8, DType::Int8};

bool is_single(const Tensor& parameter) { return parameter.dim() <= 1 && parameter.numel() == 1; }

void check_single(const char* name, const Tensor& parameter) {
  if (is_single(parameter)) return;
  throw ValueError(name, " must have sizes [] or [1], but has sizes ", parameter.sizes());
}

void check_single_or_for_each(const char* name, const Tensor& parameter, int64_t channels) {
  if (is_single(parameter) || parameter.sizes() == IntList{channels}) return;
  throw ValueError(name, " must have one element or sizes [", channels,
                   "], one for each channel, but has sizes ", parameter.sizes());
}

void check_along_axis(const char* name, const Tensor& parameter, const Tensor& input,
                      int64_t axis) {
  if (is_single(parameter)) return;
  if (axis < -input.dim() || axis >= input.dim()) {
    throw IndexError("axis must be a dimension of input ", input.sizes(), " for a ", name,
                     " of sizes ", parameter.sizes(), ", but is ", axis);
  }
  check_single_or_for_each(name, parameter, input.size(axis));
}

/// The result of `quantize` or `dequantize`.
TensorSpec converted(const Tensor& input, const Tensor& scale, OptionalTensor zero_point,
                     int64_t axis, DType dtype) {
  check_dtype("scale", scale, {DType::Float32});
  check_along_axis("scale", scale, input, axis);
  if (zero_point) check_along_axis("zero_point", *zero_point, input, axis);
  TensorSpec result = spec_like(input);
  result.dtype = dtype;
  return result;
}

void check_product(const Tensor& input, const Tensor& input_scale, const Tensor& input_zero_point,
                   const Tensor& weight, const Tensor& weight_scale,
                   const Tensor& weight_zero_point, const Tensor& output_scale,
                   const Tensor& output_zero_point, OptionalTensor bias) {
  const int64_t outputs = weight.size(0);
  check_dtype("input_scale", input_scale, {DType::Float32});
  check_single("input_scale", input_scale);
  check_same_dtype("input_zero_point", input_zero_point, "input", input);
  check_single("input_zero_point", input_zero_point);

  check_dtype("weight", weight, kByteDTypes);
  check_dtype("weight_scale", weight_scale, {DType::Float32});
  check_single_or_for_each("weight_scale", weight_scale, outputs);
  check_same_dtype("weight_zero_point", weight_zero_point, "weight", weight);
  check_single_or_for_each("weight_zero_point", weight_zero_point, outputs);

  check_dtype("output_scale", output_scale, {DType::Float32});
  check_single("output_scale", output_scale);
  check_dtype("output_zero_point", output_zero_point, kByteDTypes);
  check_single("output_zero_point", output_zero_point);
  if (bias) {
    check_dtype("bias", *bias, {DType::Int32});
    check_sizes("bias", *bias, {outputs});
  }
}

}  // namespace

TensorSpec quantize(const Tensor& input, const Tensor& scale, OptionalTensor zero_point,
                    int64_t axis) {
  if (zero_point) check_dtype("zero_point", *zero_point, kByteDTypes);
  return converted(input, scale, zero_point, axis, zero_point ? zero_point->dtype() : DType::UInt8);
}

TensorSpec quantize_output(const Tensor& input, const Tensor& output_scale,
                           const Tensor& output_zero_point) {
  check_rank("input", input, 3, 4);
  check_dtype("output_scale", output_scale, {DType::Float32});
  check_single_or_for_each("output_scale", output_scale, input.size(-3));
  check_dtype("output_zero_point", output_zero_point, kByteDTypes);
  check_single_or_for_each("output_zero_point", output_zero_point, input.size(-3));
  return quantize(input, output_scale, output_zero_point, /*axis=*/-3);
}

TensorSpec dequantize(const Tensor& input, const Tensor& scale, OptionalTensor zero_point,
                      int64_t axis) {
  if (zero_point) check_same_dtype("zero_point", *zero_point, "input", input);
  return converted(input, scale, zero_point, axis, DType::Float32);
}

TensorSpec quantized_linear(const Tensor& input, const Tensor& input_scale,
                            const Tensor& input_zero_point, const Tensor& weight,
                            const Tensor& weight_scale, const Tensor& weight_zero_point,
                            const Tensor& output_scale, const Tensor& output_zero_point,
                            OptionalTensor bias) {
  check_min_rank("input", input, 1);
  check_rank("weight", weight, 2);
  if (input.size(-1) != weight.size(1)) {
    throw ValueError("the last size of input must be ", weight.size(1), " for weight ",
                     weight.sizes(), ", but input has sizes ", input.sizes());
  }
  check_product(input, input_scale, input_zero_point, weight, weight_scale, weight_zero_point,
                output_scale, output_zero_point, bias);
  TensorSpec result{input.sizes().drop_last(1), output_zero_point.dtype()};
  result.sizes.push_back(weight.size(0));
  return result;
}

TensorSpec quantized_conv2d(const Tensor& input, const Tensor& input_scale,
                            const Tensor& input_zero_point, const Tensor& weight,
                            const Tensor& weight_scale, const Tensor& weight_zero_point,
                            const Tensor& output_scale, const Tensor& output_zero_point,
                            OptionalTensor bias, IntList stride, IntList padding, IntList dilation,
                            int64_t groups) {
  check_rank("input", input, 3, 4);
  check_rank("weight", weight, 4);
  const bool is_batched = input.dim() == 4;
  Dims batch = input.sizes();
  if (!is_batched) batch.insert(0, 1);
  const Dims sizes =
      ConvGeometry(batch, weight.sizes(), {stride, padding, dilation, false, {0}, groups})
          .output_sizes();
  check_product(input, input_scale, input_zero_point, weight, weight_scale, weight_zero_point,
                output_scale, output_zero_point, bias);

  TensorSpec result{IntList(sizes).last(input.dim()), output_zero_point.dtype()};
  if (is_batched && (has_channels_last_order(input) || has_channels_last_order(weight))) {
    result.strides = dense_strides(sizes, MemoryFormat::ChannelsLast);
  }
  return result;
}

}  // namespace opsmith::infer
