// The inner loops: tiles of sums that stay in registers while a row of each factor goes by.

#if defined(OPSMITH_KERNELS_CPU_GEMM_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_GEMM_TILES_INL_H_
#undef OPSMITH_KERNELS_CPU_GEMM_TILES_INL_H_
#else
#define OPSMITH_KERNELS_CPU_GEMM_TILES_INL_H_
#endif

#include <opsmith/kernels/cpu/gemm/elements-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {

/// With 6 rows, the sums, one row of the right factor and a broadcast fill the registers.
inline constexpr int64_t kPanelVectors = kRegisters / 8;

template <class T>
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes<T>;

/// `sums = left @ right`, or `+=`. The rows of `right` and `sums` are dense.
template <class T>
struct PanelProduct {
  Matrix<const T> left;
  const T* right;
  int64_t right_stride;
  T* sums;
  int64_t sums_stride;
  int64_t rows;
  int64_t depth;
  bool accumulates;
};

template <int64_t kRows, int64_t kVectors, class D, class T>
HWY_INLINE void multiply_tile(D d, const PanelProduct<T>& panel, int64_t row, int64_t column) {
  constexpr int64_t kStep = hn::MaxLanes(D());
  hn::Vec<D> tile[kRows][kVectors];
#pragma GCC unroll 32
  for (int64_t i = 0; i < kRows * kVectors; ++i) {
    tile[i / kVectors][i % kVectors] = hn::Zero(d);
  }

  const T* left = panel.left.at(row, 0);
  const T* right = panel.right + column;
  for (int64_t k = 0; k < panel.depth; ++k) {
    hn::Vec<D> right_row[kVectors];
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) {
      right_row[v] = hn::LoadU(d, right + k * panel.right_stride + v * kStep);
    }
#pragma GCC unroll 8
    for (int64_t r = 0; r < kRows; ++r) {
      const auto factor =
          hn::Set(d, left[r * panel.left.row_stride + k * panel.left.column_stride]);
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v) {
        tile[r][v] = multiply_add(factor, right_row[v], tile[r][v]);
      }
    }
  }

  T* const sums = panel.sums + row * panel.sums_stride + column;
  const int64_t sums_stride = panel.sums_stride;
  const bool accumulates = panel.accumulates;
#pragma GCC unroll 32
  for (int64_t i = 0; i < kRows * kVectors; ++i) {
    T* const to = sums + i / kVectors * sums_stride + i % kVectors * kStep;
    const auto sum = tile[i / kVectors][i % kVectors];
    hn::StoreU(accumulates ? hn::Add(hn::LoadU(d, to), sum) : sum, d, to);
  }
}

/// All the rows, for kVectors vectors of columns.
template <int64_t kVectors, class D, class T>
HWY_NOINLINE void multiply_columns(D d, const PanelProduct<T>& panel, int64_t column) {
  // It takes 8 independent sums to hide the latency of a multiply-add.
  constexpr int64_t kRows = kVectors == 1 ? 8 : 6;
  int64_t row = 0;
  for (; row + kRows <= panel.rows; row += kRows) {
    multiply_tile<kRows, kVectors>(d, panel, row, column);
  }
  for (; row + 2 <= panel.rows; row += 2) {
    multiply_tile<2, kVectors>(d, panel, row, column);
  }
  if (row < panel.rows) multiply_tile<1, kVectors>(d, panel, row, column);
}

/// `width` is a multiple of half a vector.
template <class T>
HWY_INLINE void multiply_panel(const PanelProduct<T>& panel, int64_t width) {
  int64_t column = 0;
  for (; column + kPanelWidth<T> <= width; column += kPanelWidth<T>) {
    multiply_columns<kPanelVectors>(hn::ScalableTag<T>(), panel, column);
  }
  for (; column + kLanes<T> <= width; column += kLanes<T>) {
    multiply_columns<1>(hn::ScalableTag<T>(), panel, column);
  }
  if (column < width) multiply_columns<1>(HalfTag<T>(), panel, column);
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
