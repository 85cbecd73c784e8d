// argmax, argmin, and max and min along a dimension. The first NaN wins, or else the first extreme.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/scan/lines.h>
#include <opsmith/kernels/cpu/sort/extreme_loops.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

constexpr int64_t kTileElements = 4096;
constexpr int64_t kMaxGroupLines = 2048;

/// The positions at which lines that are read in place advance side by side.
constexpr int64_t kMinSideBySideStep = 8;

/// Shorter lines are searched side by side even if that takes a transpose.
constexpr int64_t kShortLine = 32;

/// Threads share a line in pieces of this many elements.
constexpr int64_t kPieceLength = 32 * kTileElements;

/// The outputs of a group. The values are optional.
enum Output : uint8_t { kIndices, kValues };

template <class T>
struct Holder {
  T value;
  int64_t index;

  bool is_nan() const { return value != value; }
};

/// Whether the loops read `dtype` by themselves.
template <class T>
bool is_held_as(DType dtype) {
  return dtype == dtype_of<T> || (std::same_as<T, float> && is_reduced_float(dtype));
}

template <class T>
T first_value(const Source& run) {
  if constexpr (std::same_as<T, float>) {
    if (run.dtype == DType::Float16) return static_cast<T>(*static_cast<const Float16*>(run.data));
    if (run.dtype == DType::BFloat16)
      return static_cast<T>(*static_cast<const BFloat16*>(run.data));
  }
  return *static_cast<const T*>(run.data);
}

/// The winner of positions [begin, end) of a line.
template <class T>
Holder<T> search_range(const Source& line, int64_t begin, int64_t end, bool largest) {
  const bool readable = is_held_as<T>(line.dtype) && line.stride == 1;
  alignas(64) T buffer[kTileElements];
  Holder<T> holder{};
  for (int64_t start = begin; start < end && !holder.is_nan(); start += kTileElements) {
    const int64_t count = std::min(kTileElements, end - start);
    Source run = line.at(0, start);
    if (!readable) {
      convert({buffer, dtype_of<T>}, run, count);
      run = {buffer, dtype_of<T>};
    }

    if (start == begin) holder = {first_value<T>(run), begin};
    if (holder.is_nan()) break;
    const int64_t winner = find_winner({run.dtype, largest}, run.data, count, &holder.value);
    if (winner >= 0) holder.index = start + winner;
  }
  return holder;
}

template <class T>
Holder<T> search_line(const Source& line, int64_t length, bool largest) {
  if (length <= kPieceLength) return search_range<T>(line, 0, length, largest);

  const int64_t pieces = std::min<int64_t>(divide_up(length, kPieceLength), get_num_threads());
  const int64_t step = length / pieces;
  std::vector<T> values(pieces);
  std::vector<int64_t> indices(pieces);
  parallel_for(pieces, 1, [&](int64_t first, int64_t last) {
    for (int64_t piece = first; piece < last; ++piece) {
      const int64_t end = piece + 1 == pieces ? length : (piece + 1) * step;
      const Holder<T> holder = search_range<T>(line, piece * step, end, largest);
      values[piece] = holder.value;
      indices[piece] = holder.index;
    }
  });
  const Holder<T> winner = search_range<T>({values.data(), dtype_of<T>}, 0, pieces, largest);
  return {winner.value, indices[winner.index]};
}

void store_holders(const LineGroup& group, const Source& values, const Source& indices) {
  const auto store = [&](const Target& lines, const Source& packed) {
    convert({lines.data, lines.dtype, lines.row_stride}, packed, group.count);
  };
  store(group.outputs[kIndices], indices);
  if (group.outputs[kValues].data != nullptr) store(group.outputs[kValues], values);
}

template <class T>
void search_one_by_one(const LineGroup& group, int64_t length, bool largest) {
  T values[kMaxGroupLines];
  int64_t indices[kMaxGroupLines];
  for (int64_t line = 0; line < group.count; ++line) {
    const Holder<T> holder = search_line<T>(group.input.at(line, 0), length, largest);
    values[line] = holder.value;
    indices[line] = holder.index;
  }
  store_holders(group, {values, dtype_of<T>}, {indices, DType::Int64});
}

/// Gives each line a lane.
template <class T>
void search_side_by_side(const LineGroup& group, int64_t length, bool largest) {
  using Index = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  alignas(64) T buffer[kTileElements];
  alignas(64) T values[kMaxGroupLines];
  alignas(64) Index indices[kMaxGroupLines];
  const Source& input = group.input;
  load_run(values, input.data, input.dtype, input.row_stride, group.count);
  std::fill_n(indices, group.count, 0);

  const bool readable = is_held_as<T>(input.dtype) && input.row_stride == 1;
  const int64_t step = std::max(kTileElements / group.count, readable ? kMinSideBySideStep : 1);
  for (int64_t start = 0; start < length; start += step) {
    const int64_t positions = std::min(step, length - start);
    Source tile = input.at(0, start);
    if (!readable) {
      const Target packed{buffer, dtype_of<T>, group.count, 1};
      convert(packed, tile, positions, group.count);
      tile = packed;
    }
    update_holders({tile.dtype, largest}, {tile.data, tile.stride, group.count, positions, start},
                   values, indices);
  }
  store_holders(group, {values, dtype_of<T>}, {indices, dtype_of<Index>});
}

using Search = void (*)(const LineGroup& group, int64_t length, bool largest);

template <class T>
Search choose_method(const Lines& lines) {
  const bool are_short = lines.length() < kShortLine && lines.fill_a_vector();
  return are_short || lines.are_interleaved() ? search_side_by_side<T> : search_one_by_one<T>;
}

/// Searches in the narrowest lanes that hold every value and every index exactly.
Search choose_search(DType dtype, const Lines& lines) {
  if (dtype == DType::Int64) return choose_method<int64_t>(lines);
  const bool fits_float = dtype == DType::Float32 || element_size(dtype) <= 2;
  return fits_float && lines.length() <= INT32_MAX ? choose_method<float>(lines)
                                                   : choose_method<double>(lines);
}

void find_extremes(TensorList outputs, const Tensor& self, int64_t dim, bool largest) {
  const Lines lines(self, dim, outputs);
  const Search search = choose_search(self.dtype(), lines);
  lines.for_each_group(kMaxGroupLines,
                       [&](const LineGroup& group) { search(group, lines.length(), largest); });
}

void find_indices(const Tensor& out, const Tensor& self, std::optional<int64_t> dim, bool largest) {
  if (dim) return find_extremes({&out, 1}, self, *dim, largest);
  Tensor packed = self;
  if (!self.is_contiguous()) {
    packed = allocate(self.sizes(), self.dtype());
    cpu::copy(packed, self);
  }
  find_extremes({make_view(out, {}, {})}, make_view(packed, {self.numel()}, {1}), 0, largest);
}

}  // namespace

void argmax(const Tensor& out, const Tensor& self, std::optional<int64_t> dim) {
  find_indices(out, self, dim, /*largest=*/true);
}

void argmin(const Tensor& out, const Tensor& self, std::optional<int64_t> dim) {
  find_indices(out, self, dim, /*largest=*/false);
}

void max_with_index(const Tensor& values, const Tensor& indices, const Tensor& self, int64_t dim) {
  find_extremes({indices, values}, self, dim, /*largest=*/true);
}

void min_with_index(const Tensor& values, const Tensor& indices, const Tensor& self, int64_t dim) {
  find_extremes({indices, values}, self, dim, /*largest=*/false);
}

}  // namespace opsmith::cpu
