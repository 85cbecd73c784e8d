// cumsum and cumprod. Each line is totalled strictly in order, in float64 or int64, so that neither
// the layout nor the thread count changes a result.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/scan/lines.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

constexpr int64_t kTileElements = 2048;
constexpr int64_t kMaxInterleavedLines = 1024;

/// Each step waits for the one before it, so this many separate lines advance together.
constexpr int64_t kChains = 4;

// Integers are unsigned here, so that they wrap.
struct Sum {
  static constexpr int kIdentity = 0;
  static auto combine(auto total, auto value) { return total + value; }
};

struct Product {
  static constexpr int kIdentity = 1;
  static auto combine(auto total, auto value) { return total * value; }
};

template <class T>
constexpr DType kTileDType = std::is_floating_point_v<T> ? DType::Float64 : DType::Int64;

/// Continues `totals` along `kRows` rows of a tile.
template <class Operation, int64_t kRows, class T>
void scan_rows(T* __restrict tile, T* __restrict totals, int64_t columns) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < kRows; ++row) {
      T& element = tile[row * columns + column];
      element = totals[row] = Operation::combine(totals[row], element);
    }
  }
}

/// Continues `totals` down the columns of a tile. The compiler vectorises this.
template <class Operation, class T>
void scan_columns(T* __restrict tile, T* __restrict totals, int64_t columns, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      T& element = tile[row * columns + column];
      element = totals[column] = Operation::combine(totals[column], element);
    }
  }
}

template <class Operation, class T>
void scan_group(const LineGroup& group, int64_t length, bool interleaved) {
  alignas(64) T tile[kTileElements];
  alignas(64) T totals[kTileElements];
  std::fill_n(totals, group.count, T{Operation::kIdentity});

  const int64_t step = kTileElements / group.count;
  for (int64_t start = 0; start < length; start += step) {
    const int64_t positions = std::min(step, length - start);
    const Target lines = interleaved ? Target{tile, kTileDType<T>, group.count, 1}
                                     : Target{tile, kTileDType<T>, 1, positions};
    convert(lines, group.input.at(0, start), positions, group.count);
    if (interleaved) {
      scan_columns<Operation>(tile, totals, group.count, positions);
    } else {
      int64_t line = 0;
      for (; line + kChains <= group.count; line += kChains) {
        scan_rows<Operation, kChains>(tile + line * positions, totals + line, positions);
      }
      for (; line < group.count; ++line) {
        scan_rows<Operation, 1>(tile + line * positions, totals + line, positions);
      }
    }
    convert(group.outputs[0].at(0, start), lines, positions, group.count);
  }
}

/// Whether every value of `from` survives a cast to `to`, as far as the dtypes' order shows.
bool widens(DType from, DType to) {
  return is_floating(from) == is_floating(to) && promote_types(from, to) == to;
}

template <class Operation>
void scan(const Tensor& out, const Tensor& self, int64_t dim) {
  // The elements take the result's dtype before they are totalled.
  const bool needs_cast = !widens(self.dtype(), out.dtype());
  if (needs_cast) cpu::copy(out, self);

  const Lines lines(needs_cast ? out : self, dim, {&out, 1});
  const bool interleaved = lines.are_interleaved();
  const int64_t separate_lines = std::max(kChains, kTileElements / lines.length());
  const auto scan_one =
      is_floating(out.dtype()) ? scan_group<Operation, double> : scan_group<Operation, uint64_t>;
  lines.for_each_group(
      interleaved ? kMaxInterleavedLines : separate_lines,
      [&](const LineGroup& group) { scan_one(group, lines.length(), interleaved); });
}

}  // namespace

void cumsum(const Tensor& out, const Tensor& self, int64_t dim) { scan<Sum>(out, self, dim); }

void cumprod(const Tensor& out, const Tensor& self, int64_t dim) { scan<Product>(out, self, dim); }

}  // namespace opsmith::cpu
