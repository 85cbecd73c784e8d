#include <omp.h>
#include <opsmith/core/parallel.h>
#include <opsmith/kernels/cpu/conv/boxes.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/gemm/epilogue.h>
#include <opsmith/kernels/cpu/gemm/workspace.h>

#include <cstring>
#include <utility>

namespace opsmith::cpu {
namespace {

constexpr double kMostCopiedBytes = 2 << 20;

/// About 5 microseconds' worth.
constexpr double kWorkPerThread = 1 << 18;

/// With this many tasks for each thread, it hardly matters that some threads get one more.
constexpr int64_t kAmpleTasksPerThread = 16;

bool needs_padding(const WindowAxis& axis) {
  return axis.index(0, 0) < 0 || axis.index(axis.output - 1, axis.kernel - 1) >= axis.input;
}

/// Every window and every tap falls on a multiple of this, so other pixels need no copy.
int64_t pixel_step(const WindowAxis& axis) {
  return axis.kernel == 1 ? axis.stride : std::gcd(axis.stride, axis.dilation);
}

/// Copies the channels of `count` pixels. An odd number of bfloat16s gets a zero to fill its pair.
void copy_pixels(Target to, Source from, int64_t channels, int64_t count) {
  if (element_size(to.dtype) == 4 || channels % 2 == 0) return convert(to, from, channels, count);

  auto* const pixels = static_cast<BFloat16*>(to.data);
  if (channels == 3) {
    // Rows of three are too short for `convert`, and they are the commonest image.
    const auto* const colours = static_cast<const BFloat16*>(from.data);
    for (int64_t i = 0; i < count; ++i) {
      const auto colour = [&](int64_t c) { return colours[i * from.row_stride + c * from.stride]; };
      const BFloat16 pixel[] = {colour(0), colour(1), colour(2), {}};
      std::memcpy(pixels + i * to.row_stride, pixel, sizeof pixel);
    }
    return;
  }
  convert(to, from, channels, count);
  for (int64_t i = 0; i < count; ++i) {
    pixels[i * to.row_stride + channels] = {};
  }
}

/// The strides of a tensor [batch, channels, depth, height, width], but for that of the channels.
Extents position_strides(const Tensor& tensor) {
  const IntList strides = tensor.strides();
  return {strides[0], strides[2], strides[3], strides[4]};
}

}  // namespace

BoxGrid::BoxGrid(int64_t batch, const WindowAxes& axes, int64_t most_positions)
    : sizes_{batch, axes[0].output, axes[1].output, axes[2].output} {
  int64_t inner = sizes_[1] * sizes_[2] * sizes_[3];
  while (cut_dim_ + 1 < sizes_.size() && (inner > most_positions || sizes_[cut_dim_] == 1)) {
    outer_count_ *= sizes_[cut_dim_];
    inner /= sizes_[++cut_dim_];
  }
  parts_ = divide_up(sizes_[cut_dim_], most_positions / inner);
}

void BoxGrid::balance(int64_t tasks_per_box, int64_t threads) {
  const auto is_uneven = [&] {
    const int64_t tasks = count() * tasks_per_box;
    return tasks % threads != 0 && tasks < kAmpleTasksPerThread * threads;
  };
  while (is_uneven() && parts_ < sizes_[cut_dim_]) {
    ++parts_;
  }
}

OutputBox BoxGrid::operator[](int64_t index) const {
  OutputBox box = whole();
  // Rounding up spreads the longer parts among the threads, and makes the first one of them.
  const auto start = [&](int64_t part) {
    const int64_t size = sizes_[cut_dim_];
    return size / parts_ * part + divide_up(size % parts_ * part, parts_);
  };
  box.begin[cut_dim_] = start(index % parts_);
  box.size[cut_dim_] = start(index % parts_ + 1) - box.begin[cut_dim_];
  index /= parts_;
  for (size_t dim = cut_dim_; dim-- > 0;) {
    box.begin[dim] = index % sizes_[dim];
    box.size[dim] = 1;
    index /= sizes_[dim];
  }
  return box;
}

BoxInput::BoxInput(const ForwardConv& conv, const WindowAxes& axes, Word word,
                   const ChannelPanels& panels, int64_t word_multiple)
    : input_(conv.input),
      axes_(axes),
      dtype_(word == Word::BFloat16Pair ? DType::BFloat16 : DType::Float32) {
  int64_t words = round_up(word_count(word, panels.most_inputs()), word_multiple);
  // The last bundle may be smaller, but ends where the channels do.
  const int64_t multiple = word_multiple * word_size(word) / element_size(dtype_);
  is_in_place_ = input_.dtype() == dtype_ && input_.stride(1) == 1 &&
                 panels.most_inputs() % multiple == 0 && input_.size(1) % multiple == 0 &&
                 std::ranges::none_of(axes, needs_padding);
  if (words % kPackedMultiple == 0) words = padded_stride(words);
  pixel_size_ = words * word_size(word);
}

WindowAxis BoxInput::pixels_of(const OutputBox& box, size_t axis) const {
  const WindowAxis& windows = axes_[axis];
  const int64_t first = box.begin[1 + axis];
  const int64_t start = windows.index(first, 0);
  const int64_t last = windows.index(first + box.size[1 + axis] - 1, windows.kernel - 1);
  const int64_t step = pixel_step(windows);
  return {.input = windows.input,
          .output = (last - start) / step + 1,
          .stride = step,
          .padding = -start};
}

double BoxInput::copied_pixels(const OutputBox& box) const {
  double pixels = is_in_place_ ? 0 : static_cast<double>(box.size[0]);
  for (size_t axis = 0; axis < kMaxSpatialDims; ++axis) {
    pixels *= static_cast<double>(pixels_of(box, axis).output);
  }
  return pixels;
}

double BoxInput::buffer_size(const OutputBox& box) const {
  return copied_pixels(box) * static_cast<double>(pixel_size_);
}

Windows BoxInput::in_place(const OutputBox& box, const Source& pixel) const {
  const Extents strides = position_strides(input_);
  const int64_t size = element_size(dtype_);
  Windows windows{.data = nullptr, .strides = {strides[0] * size}, .tap_strides = {}};
  Extents corner{box.begin[0]};
  for (size_t axis = 0; axis < kMaxSpatialDims; ++axis) {
    const WindowAxis& along = axes_[axis];
    corner[1 + axis] = along.index(box.begin[1 + axis], 0);
    // A step that is never taken may be too large to multiply.
    if (along.output > 1) windows.strides[1 + axis] = along.stride * strides[1 + axis] * size;
    if (along.kernel > 1) windows.tap_strides[axis] = along.dilation * strides[1 + axis] * size;
  }
  windows.data = static_cast<const char*>(pixel.advanced(offset_of(corner, strides)).data);
  return windows;
}

Windows BoxInput::read(const OutputBox& box, IndexRange channels, char* buffer) const {
  Source pixel = Source{input_.data(), input_.dtype(), input_.stride(1)}.at(0, channels.begin);
  if (is_in_place_) return in_place(box, pixel);

  const WindowAxes pixels{pixels_of(box, 0), pixels_of(box, 1), pixels_of(box, 2)};
  // With OpenMP, Clang 16 cannot capture a structured binding.
  const WindowAxis& depth = pixels[0];
  const WindowAxis& height = pixels[1];
  const WindowAxis& width = pixels[2];
  const Extents strides = position_strides(input_);
  const IndexRange inside = width.windows_inside(0);
  const int64_t row_size = width.output * pixel_size_;
  const int64_t size = element_size(dtype_);
  pixel.row_stride = inside.size() > 1 ? width.stride * strides[3] : 0;

  char* row = buffer;
  const OutputBox rows{.begin = {}, .size = {box.size[0], depth.output, height.output, 1}};
  rows.for_each_row([&](int64_t image, int64_t z, int64_t y) {
    const Extents from{box.begin[0] + image, depth.index(z, 0), height.index(y, 0),
                       width.index(inside.begin, 0)};
    const bool is_padding = from[1] < 0 || from[1] >= depth.input || from[2] < 0 ||
                            from[2] >= height.input || inside.size() == 0;
    if (is_padding) {
      std::memset(row, 0, row_size);
    } else {
      std::memset(row, 0, inside.begin * pixel_size_);
      std::memset(row + inside.end * pixel_size_, 0, (width.output - inside.end) * pixel_size_);
      copy_pixels({row + inside.begin * pixel_size_, dtype_, 1, pixel_size_ / size},
                  pixel.advanced(offset_of(from, strides)), channels.size(), inside.size());
    }
    row += row_size;
  });

  Windows windows{.data = buffer, .strides = {}, .tap_strides = {}};
  int64_t stride = pixel_size_;
  for (size_t axis = kMaxSpatialDims; axis-- > 0;) {
    const int64_t step = pixels[axis].stride;
    if (box.size[1 + axis] > 1) windows.strides[1 + axis] = axes_[axis].stride / step * stride;
    if (axes_[axis].kernel > 1) windows.tap_strides[axis] = axes_[axis].dilation / step * stride;
    stride *= pixels[axis].output;
  }
  windows.strides[0] = stride;
  return windows;
}

BoxGrid bounded_grid(const BoxInput& input, int64_t batch, const WindowAxes& axes,
                     int64_t most_positions) {
  for (;; most_positions = most_positions * 3 / 4) {
    const BoxGrid grid(batch, axes, most_positions);
    if (most_positions == 1 || input.buffer_size(grid.largest()) <= kMostCopiedBytes) return grid;
  }
}

Runs runs_of(const ForwardConv& conv, const OutputBox& box) {
  const Extents strides = position_strides(conv.out);
  Runs runs{.length = 1, .stride = 1, .starts = box};
  for (size_t dim = strides.size(); dim-- > 0;) {
    if (box.size[dim] == 1) continue;
    if (runs.length == 1) runs.stride = strides[dim];
    if (strides[dim] != runs.stride * runs.length) break;
    runs.length *= std::exchange(runs.starts.size[dim], 1);
  }
  return runs;
}

int64_t output_offset(const ForwardConv& conv, const Extents& position) {
  return offset_of(position, position_strides(conv.out));
}

void finish_box(const ForwardConv& conv, const OutputBox& box, IndexRange channels,
                const float* sums) {
  const Runs runs = runs_of(conv, box);
  const int64_t corner = output_offset(conv, box.begin);
  runs.starts.for_each_row([&](int64_t image, int64_t z, int64_t y) {
    const int64_t offset = corner + output_offset(conv, {image, z, y, 0});
    finish(conv.epilogue(offset, runs.stride).at(0, channels.begin), sums, kPanelColumns,
           runs.length, channels.size());
    sums += runs.length * kPanelColumns;
  });
}

int64_t threads_for(double multiply_adds) {
  const int threads = omp_in_parallel() != 0 ? 1 : get_num_threads();
  return static_cast<int64_t>(std::clamp<double>(multiply_adds / kWorkPerThread, 1, threads));
}

}  // namespace opsmith::cpu
