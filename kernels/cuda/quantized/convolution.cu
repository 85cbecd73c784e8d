// quantized_conv2d and quantized_linear, as an implicit matrix product. A block takes a square of
// windows and filters, whose terms pass through shared memory a square at a time.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/quantized_conv.h>
#include <opsmith/kernels/cuda/quantized/scales.h>
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/launch.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kSide = kWarpSize;
constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kRowsPerWarp = kSide / kWarps;

/// The further column puts the elements of each column in different banks.
struct Squares {
  int32_t windows[kSide][kSide + 1];
  int32_t filters[kSide][kSide + 1];
};

/// A tensor [outer, channels, height, width].
struct Operand {
  explicit Operand(const QuantizedTensor& tensor)
      : bytes(static_cast<const uint8_t*>(tensor.values.data())),
        scales(tensor.scale),
        zero_points(tensor.zero_point),
        sign_bit(tensor.sign_bit()) {
    std::ranges::copy(tensor.values.strides(), strides);
  }

  __device__ int64_t offset(int64_t outer, int64_t channel, int64_t y, int64_t x) const {
    return outer * strides[0] + channel * strides[1] + y * strides[2] + x * strides[3];
  }

  /// An element less its zero point.
  __device__ int32_t difference(int64_t outer, int64_t channel, int64_t y, int64_t x) const {
    return value_of_byte(bytes[offset(outer, channel, y, x)], sign_bit) -
           value_of_byte(zero_points[outer], sign_bit);
  }

  const uint8_t* bytes;
  int64_t strides[4] = {};
  ChannelValues<float> scales;
  ChannelValues<uint8_t> zero_points;
  uint8_t sign_bit;
};

struct Problem {
  Operand out;
  Operand input;
  Operand weight;
  ChannelValues<uint32_t> biases;
  WindowAxis height;
  WindowAxis width;
  int64_t positions;
  int64_t group_inputs;
  int64_t group_outputs;
  int64_t depth;
  int64_t squares;
  ZeroPointOrder order;
};

struct Window {
  int64_t image;
  int64_t y;
  int64_t x;
};

__device__ Window window_at(const Problem& problem, int64_t position) {
  const int64_t line = position / problem.width.output;
  return {line / problem.height.output, line % problem.height.output,
          position % problem.width.output};
}

struct Corner {
  int64_t group;
  int64_t position;
  int64_t filter;  // within the group
};

/// Each lane loads one term of its warp's rows. What lies outside a tensor is zero.
__device__ void load_term(Squares& squares, const Problem& problem, const Corner& corner,
                          int64_t term) {
  const unsigned lane = threadIdx.x % kWarpSize;
  const int64_t channel = term % problem.group_inputs;
  const int64_t tap = term / problem.group_inputs;
  const int64_t tap_y = tap / problem.width.kernel;
  const int64_t tap_x = tap % problem.width.kernel;
#pragma unroll 1
  for (unsigned row = threadIdx.x / kWarpSize; row < kSide; row += kWarps) {
    int32_t pixel = 0;
    int32_t weight = 0;
    if (term < problem.depth && corner.position + row < problem.positions) {
      const Window window = window_at(problem, corner.position + row);
      const WindowAxis& height = problem.height;
      const WindowAxis& width = problem.width;
      const int64_t y = window.y * height.stride - height.padding + tap_y * height.dilation;
      const int64_t x = window.x * width.stride - width.padding + tap_x * width.dilation;
      if (y >= 0 && y < height.input && x >= 0 && x < width.input) {
        pixel = problem.input.difference(window.image,
                                         corner.group * problem.group_inputs + channel, y, x);
      }
    }
    if (term < problem.depth && corner.filter + row < problem.group_outputs) {
      weight = problem.weight.difference(corner.group * problem.group_outputs + corner.filter + row,
                                         channel, tap_y, tap_x);
    }
    squares.windows[row][lane] = pixel;
    squares.filters[row][lane] = weight;
  }
}

__device__ void store_sum(uint8_t* out, const Problem& problem, int64_t position, int64_t output,
                          uint32_t sum) {
  const Requantizer requantizer(problem.out.zero_points[0], problem.out.sign_bit, problem.order);
  const float multiplier =
      sum_multiplier(problem.input.scales[0], problem.weight.scales[output], problem.out.scales[0]);
  const Window window = window_at(problem, position);
  out[problem.out.offset(window.image, output, window.y, window.x)] =
      requantizer(sum + problem.biases[output], multiplier);
}

__global__ void __launch_bounds__(kThreads)
    convolve_kernel(uint8_t* out, const __grid_constant__ Problem problem) {
  Squares& squares = *shared_memory<Squares>();
  const unsigned lane = threadIdx.x % kWarpSize;
  const unsigned warp = threadIdx.x / kWarpSize;
  const int64_t across = ceil_div(problem.group_outputs, kSide);
  const int64_t down = ceil_div(problem.positions, kSide);
  for (int64_t square = blockIdx.x; square < problem.squares; square += gridDim.x) {
    const Corner corner{square / across / down, square / across % down * kSide,
                        square % across * kSide};
    uint32_t sums[kRowsPerWarp] = {};
    for (int64_t first = 0; first < problem.depth; first += kSide) {
      load_term(squares, problem, corner, first + lane);
      __syncthreads();
      for (int term = 0; term < kSide; ++term) {
#pragma unroll
        for (int r = 0; r < kRowsPerWarp; ++r) {
          sums[r] += squares.windows[warp + r * kWarps][term] * squares.filters[lane][term];
        }
      }
      __syncthreads();
    }
    const int64_t filter = corner.filter + lane;
#pragma unroll
    for (int r = 0; r < kRowsPerWarp; ++r) {
      const int64_t position = corner.position + warp + r * kWarps;
      if (position < problem.positions && filter < problem.group_outputs) {
        store_sum(out, problem, position, corner.group * problem.group_outputs + filter, sums[r]);
      }
    }
  }
}

void convolve(const QuantizedConv& conv) {
  conv.check_scales(check_scale);
  if (conv.out.values.numel() == 0) return;
  const Problem problem{.out = Operand(conv.out),
                        .input = Operand(conv.input),
                        .weight = Operand(conv.weight),
                        .biases = ChannelValues<uint32_t>(conv.bias),
                        .height = conv.height,
                        .width = conv.width,
                        .positions = conv.positions(),
                        .group_inputs = conv.group_inputs(),
                        .group_outputs = conv.group_outputs(),
                        .depth = conv.depth(),
                        .squares = conv.groups * ceil_div(conv.positions(), kSide) *
                                   ceil_div(conv.group_outputs(), kSide),
                        .order = conv.order};
  launch(convolve_kernel, {blocks_for(problem.squares, 1), kThreads, sizeof(Squares)},
         static_cast<uint8_t*>(conv.out.values.mutable_data()), problem);
}

}  // namespace

void quantized_linear(const Tensor& out, const Tensor& input, const Tensor& input_scale,
                      const Tensor& input_zero_point, const Tensor& weight,
                      const Tensor& weight_scale, const Tensor& weight_zero_point,
                      const Tensor& output_scale, const Tensor& output_zero_point,
                      OptionalTensor bias) {
  convolve(QuantizedConv::of_linear({out, output_scale, output_zero_point},
                                    {packed(input), input_scale, input_zero_point},
                                    {weight, weight_scale, weight_zero_point}, bias));
}

void quantized_conv2d(const Tensor& out, const Tensor& input, const Tensor& input_scale,
                      const Tensor& input_zero_point, const Tensor& weight,
                      const Tensor& weight_scale, const Tensor& weight_zero_point,
                      const Tensor& output_scale, const Tensor& output_zero_point,
                      OptionalTensor bias, IntList stride, IntList padding, IntList dilation,
                      int64_t groups) {
  convolve(QuantizedConv::of_conv2d(
      {out, output_scale, output_zero_point}, {input, input_scale, input_zero_point},
      {weight, weight_scale, weight_zero_point}, bias, stride, padding, dilation, groups));
}

}  // namespace opsmith::cuda
