// The compiler vectorises the loops over a block. The baseline's vectors already hold 16 bytes.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels/common/quantization.h>
#include <opsmith/kernels/cpu/pool/bytes.h>
#include <opsmith/kernels/cpu/pool/pixel_loops.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"  // sanitizers keep the simd loop scalar
#endif

namespace opsmith::cpu {
namespace {

constexpr int64_t kNarrowBlock = 16;
constexpr int64_t kWideBlock = 64;

struct ByteWindow {
  const uint8_t* first;
  int64_t counts[kMaxSpatialDims];
  int64_t steps[kMaxSpatialDims];
  uint8_t sign_bit;
};

template <int64_t kChannels>
void fold_block(uint8_t* out, const ByteWindow& window, int64_t channel) {
  uint8_t largest[kChannels] = {};
  for (int64_t z = 0; z < window.counts[0]; ++z) {
    for (int64_t y = 0; y < window.counts[1]; ++y) {
      const uint8_t* const row = window.first + channel + z * window.steps[0] + y * window.steps[1];
      for (int64_t x = 0; x < window.counts[2]; ++x) {
#pragma omp simd
        for (int64_t c = 0; c < kChannels; ++c) {
          const uint8_t value = row[x * window.steps[2] + c] ^ window.sign_bit;
          largest[c] = value > largest[c] ? value : largest[c];
        }
      }
    }
  }
  const uint8_t sign_bit = window.sign_bit;
  for (int64_t c = 0; c < kChannels; ++c) {
    out[channel + c] = largest[c] ^ sign_bit;
  }
}

/// The last block moves back to end with the channels.
void fold_pixel(uint8_t* out, const ByteWindow& window, int64_t channels) {
  int64_t channel = 0;
  for (; channel + kWideBlock <= channels; channel += kWideBlock) {
    fold_block<kWideBlock>(out, window, channel);
  }
  for (; channel < channels; channel += kNarrowBlock) {
    fold_block<kNarrowBlock>(out, window, std::min(channel, channels - kNarrowBlock));
  }
}

}  // namespace

bool has_pixels_of_bytes(const Tensor& out, const Tensor& input) {
  return element_size(input.dtype()) == 1 && input.size(1) >= kNarrowBlock &&
         input.stride(1) == 1 && out.stride(1) == 1;
}

void fold_largest_bytes(const Tensor& out, const Tensor& input, const PoolGeometry& geometry) {
  only_for<DType::UInt8, DType::Int8>();
  const WindowSpans all_spans(geometry);
  const WindowSpans::Lists spans = all_spans.lists();
  const IntList sizes = out.sizes();
  const IntList from = input.strides();
  const IntList to = out.strides();
  auto* const out_data = static_cast<uint8_t*>(out.mutable_data());

  const auto fold_rows = [&](int64_t begin, int64_t end) {
    ByteWindow window{nullptr, {}, {}, sign_bit_of(input.dtype())};
    // Gives the offset of the first tap along that axis.
    const auto enter = [&](size_t axis, int64_t index) {
      const WindowSpan& span = spans[axis][index];
      window.counts[axis] = span.count;
      window.steps[axis] = span.count > 1 ? geometry.axes()[axis].dilation * from[2 + axis] : 0;
      return span.count > 0 ? span.first * from[2 + axis] : 0;
    };
    for (int64_t row = begin; row < end; ++row) {
      const int64_t image = row / sizes[3] / sizes[2];
      const int64_t z = row / sizes[3] % sizes[2];
      const int64_t y = row % sizes[3];
      const uint8_t* const left =
          static_cast<const uint8_t*>(input.data()) + image * from[0] + enter(0, z) + enter(1, y);
      uint8_t* const pixels = out_data + image * to[0] + z * to[2] + y * to[3];
      for (int64_t x = 0; x < sizes[4]; ++x) {
        window.first = left + enter(2, x);
        fold_pixel(pixels + x * to[4], window, sizes[1]);
      }
    }
  };
  parallel_for(sizes[0] * sizes[2] * sizes[3], grain_for(sizes[1] * sizes[4]), fold_rows);
}

}  // namespace opsmith::cpu
