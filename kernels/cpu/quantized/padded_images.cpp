#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/quantized/loops.h>
#include <opsmith/kernels/cpu/quantized/padded_images.h>
#include <opsmith/kernels/cpu/support/scratch.h>

#include <cstring>

namespace opsmith::cpu {

PaddedImages::Axis::Axis(const WindowAxis& axis)
    : copied(axis), windows(axis.output), window_step(axis.kernel), tap_step(1) {
  const int64_t span = axis.index(axis.output - 1, axis.kernel - 1) - axis.index(0, 0) + 1;
  if (checked_length(0, axis.output, axis.kernel) < span) return;
  copied = {.input = axis.input, .output = span, .padding = axis.padding};
  window_step = axis.stride;
  tap_step = axis.dilation;
}

PaddedImages::PaddedImages(const QuantizedConv& conv)
    : height_(conv.height), width_(conv.width), channels_(conv.input.values.size(1)) {
  const Tensor& input = conv.input.values;
  const int64_t size = checked_numel({input.size(0), height_.size(), width_.size(), channels_});
  copy_ = allocate({checked_length(kColumnSlack, size, 1)}, DType::Int16);
  auto* const copy = copy_.mutable_data<int16_t>();
  std::fill_n(copy + size, kColumnSlack, 0);
  if (size == 0) return;

  const QuantizedLoops& loops = quantized_loops();
  const uint8_t zero_point = ChannelValues<uint8_t>(conv.input.zero_point)[0];
  const int64_t row_size = width_.size() * channels_;
  parallel_for(size / row_size, divide_up(kCheapGrain, row_size), [&](int64_t begin, int64_t end) {
    Scratch<uint8_t> bytes(row_size);
    for (int64_t row = begin; row < end; ++row) {
      gather_row(bytes.data(), input, row, zero_point);
      loops.subtract_zero_point(copy + row * row_size, bytes.data(), row_size, zero_point,
                                conv.input.sign_bit());
    }
  });
}

void PaddedImages::gather_row(uint8_t* to, const Tensor& input, int64_t row,
                              uint8_t zero_point) const {
  std::memset(to, zero_point, width_.size() * channels_);
  const int64_t place = row % height_.size();
  const int64_t y =
      height_.copied.index(place / height_.copied.kernel, place % height_.copied.kernel);
  if (y < 0 || y >= height_.copied.input) return;

  const WindowAxis& columns = width_.copied;
  const IntList strides = input.strides();
  const int64_t start = row / height_.size() * strides[0] + y * strides[2];
  for (int64_t tap = 0; tap < columns.kernel; ++tap) {
    const IndexRange inside = columns.windows_inside(tap);
    if (inside.size() <= 0) continue;
    // A step that is never taken may be too large to multiply.
    const int64_t step = inside.size() > 1 ? columns.stride * strides[3] : 0;
    const Source pixels{input.data(), DType::UInt8, strides[1], step};
    const Target slots{to + tap * channels_, DType::UInt8, 1, columns.kernel * channels_};
    convert(slots.at(inside.begin, 0),
            pixels.advanced(start + columns.index(inside.begin, tap) * strides[3]), channels_,
            inside.size());
  }
}

void PaddedImages::list_windows(IndexRange positions, int64_t* offsets) const {
  for (int64_t position = positions.begin; position < positions.end;) {
    const int64_t line = position / width_.windows;
    const int64_t row =
        line / height_.windows * height_.size() + line % height_.windows * height_.window_step;
    for (int64_t x = position % width_.windows; x < width_.windows && position < positions.end;
         ++x, ++position) {
      *offsets++ = (row * width_.size() + x * width_.window_step) * channels_;
    }
  }
}

}  // namespace opsmith::cpu
