// Skinny products as dot products, which read each factor in place and widen it in registers.

#if defined(OPSMITH_KERNELS_CPU_GEMM_DOTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_GEMM_DOTS_INL_H_
#undef OPSMITH_KERNELS_CPU_GEMM_DOTS_INL_H_
#else
#define OPSMITH_KERNELS_CPU_GEMM_DOTS_INL_H_
#endif

#include <opsmith/kernels/cpu/gemm/convert-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {

inline constexpr int64_t kDotRows = kRegisters / 8;
inline constexpr int64_t kDotColumns = 4;

/// Adds the dot products of `left` and `right` over [begin, end) to `sums`.
template <int64_t kRows, class D, class Element>
HWY_INLINE void add_dots(D d, Matrix<const Element> left, const Element* const* right,
                         int64_t begin, int64_t end, Sum<Element>* sums, int64_t sums_stride) {
  hn::Vec<D> tile[kRows * kDotColumns];
#pragma GCC unroll 16
  for (auto& sum : tile) {
    sum = hn::Zero(d);
  }
  for (int64_t k = begin; k < end; k += hn::MaxLanes(d)) {
    hn::Vec<D> lefts[kRows];
#pragma GCC unroll 4
    for (int64_t r = 0; r < kRows; ++r) {
      lefts[r] = load(d, left.data + r * left.row_stride + k);
    }
#pragma GCC unroll 4
    for (int64_t c = 0; c < kDotColumns; ++c) {
      const auto factor = load(d, right[c] + k);
#pragma GCC unroll 4
      for (int64_t r = 0; r < kRows; ++r) {
        tile[r * kDotColumns + c] = multiply_add(lefts[r], factor, tile[r * kDotColumns + c]);
      }
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows * kDotColumns; ++i) {
    sums[i / kDotColumns * sums_stride + i % kDotColumns] +=
        hn::GetLane(hn::SumOfLanes(d, tile[i]));
  }
}

template <int64_t kRows, class Element>
HWY_NOINLINE void dot_tile(Matrix<const Element> left, const Element* const* right, int64_t depth,
                           Sum<Element>* sums, int64_t sums_stride) {
  using T = Sum<Element>;
  // Summing in blocks keeps the rounding error of a long sum small.
  constexpr int64_t kBlockDepth = 256 * kLanes<T>;
  const int64_t whole = depth - depth % kLanes<T>;
  for (int64_t k = 0; k < whole; k += kBlockDepth) {
    add_dots<kRows>(hn::ScalableTag<T>(), left, right, k, HWY_MIN(k + kBlockDepth, whole), sums,
                    sums_stride);
  }
  if (whole < depth) add_dots<kRows>(LaneTag<T>(), left, right, whole, depth, sums, sums_stride);
}

template <class Element>
HWY_NOINLINE void multiply_as_dots(const Gemm& product) {
  constexpr int64_t kBlockRows = 16;
  constexpr int64_t kBlockColumns = 64;
  const GemmGeometry& geometry = product.geometry;
  const auto left = matrix_of<Element>(product.left, geometry.left());
  const auto right = matrix_of<Element>(product.right, geometry.right());

  for (int64_t top = 0; top < geometry.rows(); top += kBlockRows) {
    for (int64_t first = 0; first < geometry.columns(); first += kBlockColumns) {
      const Block block{top, first, HWY_MIN(kBlockRows, geometry.rows() - top),
                        HWY_MIN(kBlockColumns, geometry.columns() - first)};
      Sum<Element> sums[kBlockRows * kBlockColumns];
      __builtin_memset(sums, 0, block.rows * kBlockColumns * sizeof(sums[0]));

      for (int64_t column = 0; column < block.columns; column += kDotColumns) {
        // Past the edge the last column is repeated, and its sums go unused.
        const Element* columns[kDotColumns];
        for (int64_t c = 0; c < kDotColumns; ++c) {
          columns[c] = right.at(0, first + HWY_MIN(column + c, block.columns - 1));
        }
        int64_t row = 0;
        for (; row + kDotRows <= block.rows; row += kDotRows) {
          dot_tile<kDotRows>(left.from(top + row, 0), columns, geometry.depth(),
                             sums + row * kBlockColumns + column, kBlockColumns);
        }
        for (; row < block.rows; ++row) {
          dot_tile<1>(left.from(top + row, 0), columns, geometry.depth(),
                      sums + row * kBlockColumns + column, kBlockColumns);
        }
      }
      finish<Element>(product, block, sums, kBlockColumns);
    }
  }
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
