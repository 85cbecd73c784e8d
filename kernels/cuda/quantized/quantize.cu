// quantize and dequantize. Neighbouring threads write neighbouring elements.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/quantization.h>
#include <opsmith/kernels/cuda/quantized/scales.h>

#include <opsmith/kernels/cuda/device/element.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/device/offsets.cuh>
#include <opsmith/kernels/cuda/device/report.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 256;

enum Operand : uint8_t { kOut, kInput, kChannel, kOperands };

struct Conversion {
  void* out;
  const void* input;
  DType input_dtype;
  bool quantizes;
  uint8_t sign_bit;
  ChannelValues<float> scales;
  ChannelValues<uint8_t> zero_points;
  int64_t count;
};

__global__ void __launch_bounds__(kThreads)
    check_scale_kernel(ChannelValues<float> scales, int64_t count, FaultSink sink) {
  for (int64_t i = thread_in_grid(); i < count; i += threads_in_grid()) {
    if (!is_valid_scale(scales[i])) report(sink, __float_as_uint(scales[i]));
  }
}

template <class Index>
__global__ void __launch_bounds__(kThreads)
    convert_kernel(const __grid_constant__ Conversion job,
                   const __grid_constant__ OffsetMap<Index, kOperands> map) {
  for (int64_t i = thread_in_grid(); i < job.count; i += threads_in_grid()) {
    const Offsets<Index, kOperands> at = map(static_cast<Index>(i));
    const float scale = job.scales[at.of[kChannel]];
    const auto zero_point =
        static_cast<float>(value_of_byte(job.zero_points[at.of[kChannel]], job.sign_bit));
    if (job.quantizes) {
      const auto value = load_float<float>(job.input, job.input_dtype, at.of[kInput]);
      static_cast<uint8_t*>(job.out)[at.of[kOut]] =
          quantized_byte(value, scale, zero_point, job.sign_bit);
    } else {
      const uint8_t byte = static_cast<const uint8_t*>(job.input)[at.of[kInput]];
      static_cast<float*>(job.out)[at.of[kOut]] =
          dequantized_value(byte, scale, zero_point, job.sign_bit);
    }
  }
}

void convert_elements(const Tensor& out, const Tensor& input, const Tensor& scale,
                      OptionalTensor zero_point, int64_t axis) {
  check_scale("scale", scale);
  if (out.numel() == 0) return;
  const bool quantizes = is_floating(input.dtype());
  const Conversion job{.out = out.mutable_data(),
                       .input = input.data(),
                       .input_dtype = input.dtype(),
                       .quantizes = quantizes,
                       .sign_bit = sign_bit_of((quantizes ? out : input).dtype()),
                       .scales = ChannelValues<float>(scale),
                       .zero_points = ChannelValues<uint8_t>(zero_point),
                       .count = out.numel()};
  const ChannelIndex channels(input, scale, zero_point, axis);
  StridedLoop loop(out.sizes());
  loop.add(out).add(input).add(channels.sizes, channels.strides).follow_memory().merge();
  visit_index(loop, [&]<class Index>(std::type_identity<Index>) {
    launch(convert_kernel<Index>, {blocks_for(job.count, kThreads), kThreads}, job,
           OffsetMap<Index, kOperands>(loop));
  });
}

void raise_bad_scale(const Fault& fault) {
  throw_bad_scale(static_cast<const char*>(fault.context),
                  std::bit_cast<float>(static_cast<uint32_t>(fault.value)));
}

}  // namespace

void check_scale(const char* name, const Tensor& scale) {
  launch(check_scale_kernel, {blocks_for(scale.numel(), kThreads), kThreads},
         ChannelValues<float>(scale), scale.numel(), fault_sink(raise_bad_scale, name));
}

void quantize(const Tensor& out, const Tensor& input, const Tensor& scale,
              OptionalTensor zero_point, int64_t axis) {
  convert_elements(out, input, scale, zero_point, axis);
}

void quantize_output(const Tensor& out, const Tensor& input, const Tensor& output_scale,
                     const Tensor& output_zero_point) {
  check_scale("output_scale", output_scale);
  cuda::quantize(out, input, output_scale, output_zero_point, /*axis=*/-3);
}

void dequantize(const Tensor& out, const Tensor& input, const Tensor& scale,
                OptionalTensor zero_point, int64_t axis) {
  convert_elements(out, input, scale, zero_point, axis);
}

}  // namespace opsmith::cuda
