// im2col and col2im. For one tap, the windows that read the image and not its padding are a
// rectangle, which is copied or added as a whole.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/patch_geometry.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/support/row_buffer.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

/// Longer sums are taken in float64.
constexpr int64_t kMostFloatTaps = 256;

struct TapRectangle {
  TapRectangle(const PatchGeometry& geometry, int64_t tap) {
    const auto& [height, width] = geometry;
    rows = height.windows_inside(tap / width.kernel);
    columns = width.windows_inside(tap % width.kernel);
    if (rows.size() <= 0 || columns.size() <= 0) {
      rows = columns = {};
      return;
    }
    first_window = rows.begin * width.output + columns.begin;
    first_pixel = height.index(rows.begin, tap / width.kernel) * width.input +
                  width.index(columns.begin, tap % width.kernel);
    pixel_row_stride = rows.size() > 1 ? height.stride * width.input : 0;
  }

  IndexRange rows;
  IndexRange columns;
  int64_t first_window = 0;
  int64_t first_pixel = 0;
  int64_t pixel_row_stride = 0;
};

void copy_tap(const Target& windows, const Source& image, const PatchGeometry& geometry,
              int64_t tap) {
  const auto& [height, width] = geometry;
  const TapRectangle inside(geometry, tap);
  const IndexRange rows = inside.rows;
  const IndexRange columns = inside.columns;
  const Source pixels{image.advanced(inside.first_pixel).data, image.dtype, width.stride,
                      inside.pixel_row_stride};
  convert(windows.advanced(inside.first_window), pixels, columns.size(), rows.size());

  static constexpr int64_t kZero = 0;
  const Source zeros{&kZero, windows.dtype, 0, 0};
  convert(windows, zeros, rows.begin * width.output);
  convert(windows.at(rows.begin, 0), zeros, columns.begin, rows.size());
  convert(windows.at(rows.begin, columns.end), zeros, width.output - columns.end, rows.size());
  convert(windows.at(rows.end, 0), zeros, (height.output - rows.end) * width.output);
}

/// The compiler vectorises this for a stride of 1.
template <class T>
void add_row(T* __restrict to, int64_t stride, const T* __restrict from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    to[i * stride] += from[i];
  }
}

template <class T>
void add_tap(T* image, const T* windows, const PatchGeometry& geometry, int64_t tap) {
  const TapRectangle inside(geometry, tap);
  for (int64_t row = 0; row < inside.rows.size(); ++row) {
    add_row(image + inside.first_pixel + row * inside.pixel_row_stride, geometry.width.stride,
            windows + inside.first_window + row * geometry.width.output, inside.columns.size());
  }
}

}  // namespace

void im2col(const Tensor& out, const Tensor& self, IntList kernel_size, IntList dilation,
            IntList padding, IntList stride) {
  if (self.numel() == 0) return cpu::fill(out, 0);
  const PatchGeometry geometry(self.sizes().last(2), kernel_size, dilation, padding, stride);
  const Tensor packed = packed_in(MemoryFormat::Contiguous, self);
  const Source images{packed.data(), packed.dtype()};
  const Target results{out.mutable_data(), out.dtype(), 1, geometry.width.output};
  const int64_t windows = geometry.windows();
  const auto write_rows = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      copy_tap(results.advanced(row * windows),
               images.advanced(row / geometry.taps() * geometry.pixels()), geometry,
               row % geometry.taps());
    }
  };
  parallel_for(out.numel() / windows, divide_up(kCheapGrain, windows), write_rows);
}

void col2im(const Tensor& out, const Tensor& self, IntList kernel_size, IntList dilation,
            IntList padding, IntList stride) {
  const PatchGeometry geometry(out.sizes().last(2), kernel_size, dilation, padding, stride);
  const Tensor packed = packed_in(MemoryFormat::Contiguous, self);
  const Source columns{packed.data(), packed.dtype()};
  const Target images{out.mutable_data(), out.dtype()};
  const int64_t taps = geometry.taps();
  const int64_t windows = geometry.windows();
  const int64_t pixels = geometry.pixels();

  const DType dtype = taps > kMostFloatTaps ? DType::Float64 : out.dtype();
  visit_computed(dtype, [&]<class T>(std::type_identity<T>) {
    const auto sum_planes = [&](int64_t begin, int64_t end) {
      RowBuffer<T> of_windows;
      RowBuffer<T> of_image;
      for (int64_t plane = begin; plane < end; ++plane) {
        of_image.write(images.advanced(plane * pixels), 1, pixels, [&](T* image) {
          std::fill_n(image, pixels, T{0});
          for (int64_t tap = 0; tap < taps; ++tap) {
            const Source row = columns.advanced((plane * taps + tap) * windows);
            add_tap(image, of_windows.read(row, 1, windows), geometry, tap);
          }
        });
      }
    };
    parallel_for(out.numel() / pixels, divide_up(kParallelGrain, taps * windows), sum_planes);
  });
}

}  // namespace opsmith::cpu
