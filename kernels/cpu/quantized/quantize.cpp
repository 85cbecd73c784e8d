// quantize and dequantize, a tile at a time.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/quantized/loops.h>
#include <opsmith/kernels/cpu/quantized/scales.h>
#include <opsmith/kernels/cpu/support/scratch.h>

namespace opsmith::cpu {
namespace {

/// A tile's input, scales and zero points fit the L1 cache together.
constexpr int64_t kTileElements = 1024;

enum Operand : uint8_t { kOut, kInput, kChannel };

/// `out` is dense, so each tile is one run of it. Scales and zero points are spread over buffers
/// of that size, which lets one loop serve every axis and layout.
template <class To, class From>
void convert_tiles(void (*loop)(To*, const From*, const ScaledRun&), const Tensor& out,
                   const Tensor& input, const Tensor& scale, OptionalTensor zero_point,
                   int64_t axis) {
  check_scale("scale", scale);
  if (out.numel() == 0) return;

  constexpr bool kReadsBytes = sizeof(From) == 1;
  const uint8_t sign_bit = sign_bit_of((kReadsBytes ? input : out).dtype());
  const ChannelIndex channels(input, scale, zero_point, axis);
  const ChannelValues<float> given_scales(scale);
  const ChannelValues<uint8_t> given_zero_points(zero_point);
  Scratch<float> parameters(2 * channels.count);
  float* const scales = parameters.data();
  float* const zero_points = scales + channels.count;
  for (int64_t channel = 0; channel < channels.count; ++channel) {
    scales[channel] = given_scales[channel];
    zero_points[channel] = static_cast<float>(value_of_byte(given_zero_points[channel], sign_bit));
  }

  LoopNest nest(out.sizes());
  nest.add_operand(out);
  nest.add_operand(input);
  nest.add_operand(channels.sizes, channels.strides);
  nest.simplify();
  const Tiling tiling(nest, fit_tile({nest[0].size, nest[1].size}, kTileElements, 1));
  const auto source = [&](const void* data, DType dtype, Operand operand) {
    return Source{data, dtype, nest[0].strides[operand], nest[1].strides[operand]};
  };
  const Source elements = source(input.data(), kReadsBytes ? DType::UInt8 : input.dtype(), kInput);
  const bool is_in_place = elements.dtype == dtype_of<From> && elements.stride == 1 &&
                           (nest[1].size == 1 || elements.row_stride == nest[0].size);
  auto* const to = static_cast<To*>(out.mutable_data());

  parallel_for(tiling.count(), tiling.grain(kCheapGrain), [&](int64_t begin, int64_t end) {
    alignas(64) From buffer[kTileElements];
    alignas(64) float tile_scales[kTileElements];
    alignas(64) float tile_zero_points[kTileElements];
    Tile spread{};  // the tile that those two are for
    for (int64_t index = begin; index < end; ++index) {
      const Tile tile = tiling[index];
      const auto gather = [&]<class T>(T* run, const Source& from, Operand operand) {
        convert({run, dtype_of<T>, 1, tile.columns}, from.advanced(tile.offsets[operand]),
                tile.columns, tile.rows);
      };
      if (tile.offsets[kChannel] != spread.offsets[kChannel] || tile.columns != spread.columns ||
          tile.rows != spread.rows) {
        gather(tile_scales, source(scales, DType::Float32, kChannel), kChannel);
        gather(tile_zero_points, source(zero_points, DType::Float32, kChannel), kChannel);
        spread = tile;
      }
      if (!is_in_place) gather(buffer, elements, kInput);
      const From* const from =
          is_in_place ? static_cast<const From*>(elements.data) + tile.offsets[kInput] : buffer;
      loop(to + tile.offsets[kOut], from,
           {tile_scales, tile_zero_points, tile.columns * tile.rows, sign_bit});
    }
  });
}

}  // namespace

void quantize(const Tensor& out, const Tensor& input, const Tensor& scale,
              OptionalTensor zero_point, int64_t axis) {
  convert_tiles(quantized_loops().quantize, out, input, scale, zero_point, axis);
}

void quantize_output(const Tensor& out, const Tensor& input, const Tensor& output_scale,
                     const Tensor& output_zero_point) {
  check_scale("output_scale", output_scale);
  cpu::quantize(out, input, output_scale, output_zero_point, /*axis=*/-3);
}

void dequantize(const Tensor& out, const Tensor& input, const Tensor& scale,
                OptionalTensor zero_point, int64_t axis) {
  convert_tiles(quantized_loops().dequantize, out, input, scale, zero_point, axis);
}

}  // namespace opsmith::cpu
