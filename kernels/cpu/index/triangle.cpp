// The kernels that keep a triangle of each matrix: tril and triu.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/copy/tiling.h>

#include <algorithm>
#include <cstring>

namespace opsmith::cpu {
namespace {

enum class Side : uint8_t { Lower, Upper };

void keep_triangle(const Tensor& out, const Tensor& self, int64_t diagonal, Side side) {
  const int64_t rows = out.size(-2);
  const int64_t columns = out.size(-1);
  const int64_t bytes = element_size(out.dtype());
  const int64_t row_bytes = columns * bytes;
  // Row `r` is cut before column `r + first_cut`. The clamp keeps that sum from overflowing.
  const int64_t first_cut = std::clamp(diagonal, -rows, columns) + (side == Side::Lower ? 1 : 0);

  const bool packed = self.is_contiguous();
  if (!packed) cpu::copy(out, self);
  const auto* source = static_cast<const char*>(self.data());
  auto* target = static_cast<char*>(out.mutable_data());

  const auto cut_rows = [&](int64_t begin, int64_t end) {
    int64_t row = begin % rows;
    for (int64_t start = begin * row_bytes; start < end * row_bytes; start += row_bytes) {
      const int64_t left = std::clamp<int64_t>(row + first_cut, 0, columns) * bytes;
      const int64_t right = row_bytes - left;
      if (side == Side::Lower) {
        if (packed) std::memcpy(target + start, source + start, left);
        std::memset(target + start + left, 0, right);
      } else {
        std::memset(target + start, 0, left);
        if (packed) std::memcpy(target + start + left, source + start + left, right);
      }
      if (++row == rows) row = 0;
    }
  };
  parallel_for(out.numel() / columns, divide_up(kParallelGrain, columns), cut_rows);
}

}  // namespace

void tril(const Tensor& out, const Tensor& self, int64_t diagonal) {
  keep_triangle(out, self, diagonal, Side::Lower);
}

void triu(const Tensor& out, const Tensor& self, int64_t diagonal) {
  keep_triangle(out, self, diagonal, Side::Upper);
}

}  // namespace opsmith::cpu
