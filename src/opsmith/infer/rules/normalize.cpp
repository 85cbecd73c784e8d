// Shape rules of the ops that rescale a tensor by its own statistics. As in PyTorch, their results
// are contiguous, except that those with parameters for channels keep channels-last.
#include <opsmith/infer/checks.h>
#include <opsmith/infer/rules/parameter.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/norm_gradient.h>

namespace opsmith::infer {
namespace {

void check_parameter(const char* name, OptionalTensor parameter, IntList sizes,
                     const Tensor& input) {
  if (!parameter) return;
  check_sizes(name, *parameter, sizes);
  check_parameter_dtype(name, *parameter, "input", input);
}

void check_row_parameter(const char* name, OptionalTensor parameter, int64_t length,
                         const Tensor& input) {
  if (!parameter) return;
  if (parameter->numel() != length) {
    throw ValueError(name, " must have N = ", length, " elements, but has sizes ",
                     parameter->sizes());
  }
  check_parameter_dtype(name, *parameter, "input", input);
}

TensorSpec spec_of_images(const Tensor& input) {
  constexpr auto kChannelsLast = MemoryFormat::ChannelsLast;
  const TensorSpec packed = spec_like(input);
  if (packed.strides.empty() || !is_dense(packed.sizes, packed.strides, kChannelsLast)) {
    return {input.sizes(), input.dtype()};
  }
  return {input.sizes(), input.dtype(), dense_strides(input.sizes(), kChannelsLast)};
}

void check_gradient(const Tensor& grad, const char* name, const Tensor& model) {
  check_same_sizes("grad", grad, name, model);
  check_same_dtype("grad", grad, name, model);
}

}  // namespace

TensorSpec softmax(const Tensor& self, int64_t dim, std::optional<DType> dtype) {
  wrap_dim(dim, self.dim());
  return {self.sizes(), dtype.value_or(self.dtype())};
}

TensorSpec layer_norm(const Tensor& input, IntList normalized_shape, OptionalTensor weight,
                      OptionalTensor bias) {
  const IntList sizes = input.sizes();
  const size_t rank = normalized_shape.size();
  if (rank == 0) throw ValueError("normalized_shape must hold at least one size, but is empty");
  if (rank > sizes.size() || sizes.last(rank) != normalized_shape) {
    throw ValueError("input must end in the sizes ", normalized_shape,
                     " of normalized_shape, but has ", sizes);
  }
  check_parameter("weight", weight, normalized_shape, input);
  check_parameter("bias", bias, normalized_shape, input);
  return {sizes, input.dtype()};
}

TensorSpecs<3> native_layer_norm(const Tensor& input, OptionalTensor weight, OptionalTensor bias,
                                 int64_t rows, int64_t length) {
  int64_t numel = 0;
  if (rows < 0 || length < 0 || __builtin_mul_overflow(rows, length, &numel) ||
      numel != input.numel()) {
    throw ValueError("input must hold M = ", rows, " rows of N = ", length,
                     " elements, but has sizes ", input.sizes());
  }
  check_row_parameter("weight", weight, length, input);
  check_row_parameter("bias", bias, length, input);
  const TensorSpec statistic{{rows}, input.dtype()};
  return {TensorSpec{input.sizes(), input.dtype()}, statistic, statistic};
}

TensorSpec rms_norm(const Tensor& input, IntList normalized_shape, OptionalTensor weight) {
  return layer_norm(input, normalized_shape, weight, std::nullopt);
}

TensorSpec group_norm(const Tensor& input, int64_t num_groups, OptionalTensor weight,
                      OptionalTensor bias) {
  check_min_rank("input", input, 2);
  const int64_t channels = input.size(1);
  if (num_groups <= 0) throw ValueError("num_groups must be positive, but is ", num_groups);
  if (channels % num_groups != 0) {
    throw ValueError("num_groups must divide the ", channels, " channels of input ", input.sizes(),
                     ", but is ", num_groups);
  }
  check_parameter("weight", weight, {channels}, input);
  check_parameter("bias", bias, {channels}, input);
  return spec_of_images(input);
}

TensorSpec batch_norm(const Tensor& input, OptionalTensor weight, OptionalTensor bias,
                      OptionalTensor running_mean, OptionalTensor running_var, bool training) {
  check_min_rank("input", input, 2);
  const int64_t channels = input.size(1);
  check_parameter("weight", weight, {channels}, input);
  check_parameter("bias", bias, {channels}, input);
  check_parameter("running_mean", running_mean, {channels}, input);
  check_parameter("running_var", running_var, {channels}, input);
  if (running_mean.has_value() != running_var.has_value()) {
    throw ValueError("running_mean and running_var must be given together, but ",
                     running_mean ? "running_var" : "running_mean", " is None");
  }
  if (!training && !running_mean) {
    throw ValueError("running_mean and running_var must be given outside training, but are None");
  }
  // The unbiased variance of one value is 0/0, which would spoil running_var for good.
  if (training && running_var && channels != 0 && input.numel() == channels) {
    throw ValueError(
        "input must have more than one value in each channel to update running_var, but has sizes ",
        input.sizes());
  }
  return spec_of_images(input);
}

TensorSpec instance_norm(const Tensor& input, OptionalTensor weight, OptionalTensor bias,
                         OptionalTensor running_mean, OptionalTensor running_var) {
  check_min_rank("input", input, 2);
  if (running_var && input.numel() != 0 && input.numel() == input.size(0) * input.size(1)) {
    throw ValueError(
        "input must have more than one value in each plane to update running_var, but has sizes ",
        input.sizes());
  }
  return batch_norm(input, weight, bias, running_mean, running_var, /*training=*/true);
}

TensorSpec softmax_backward(const Tensor& grad, const Tensor& result, int64_t dim) {
  check_gradient(grad, "result", result);
  return softmax(result, dim, std::nullopt);
}

TensorSpecs<3> row_norm_backward(const Tensor& grad, const Tensor& input, IntList normalized_shape,
                                 OptionalTensor weight) {
  check_gradient(grad, "input", input);
  const TensorSpec of_input = rms_norm(input, normalized_shape, weight);
  const int64_t rows = checked_numel(input.sizes().drop_last(normalized_shape.size()));
  TensorSpec parts{{rows / kRowsPerBand + (rows % kRowsPerBand != 0 ? 1 : 0)},
                   promote_types(input.dtype(), DType::Float32)};
  parts.sizes.append(normalized_shape);
  return {of_input, parts, parts};
}

TensorSpecs<3> channel_norm_backward(const Tensor& grad, const Tensor& input, int64_t groups,
                                     OptionalTensor weight) {
  check_gradient(grad, "input", input);
  const TensorSpec of_input = group_norm(input, groups == 0 ? 1 : groups, weight, std::nullopt);
  // An empty input adds nothing, and may have any number of images or channels.
  const int64_t rows = groups == 0 ? 1 : input.size(0);
  const TensorSpec parts{{input.numel() == 0 ? 0 : rows, input.size(1)},
                         promote_types(input.dtype(), DType::Float32)};
  return {of_input, parts, parts};
}

}  // namespace opsmith::infer
