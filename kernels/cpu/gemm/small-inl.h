// Products so small that any set-up would cost more than the arithmetic.

#if defined(OPSMITH_KERNELS_CPU_GEMM_SMALL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_GEMM_SMALL_INL_H_
#undef OPSMITH_KERNELS_CPU_GEMM_SMALL_INL_H_
#else
#define OPSMITH_KERNELS_CPU_GEMM_SMALL_INL_H_
#endif

#include <opsmith/kernels/cpu/gemm/convert-inl.h>
#include <opsmith/kernels/cpu/gemm/simd_gemm.h>
#include <opsmith/kernels/cpu/gemm/tiles-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {

template <class T>
HWY_INLINE void multiply_directly(const Gemm& product) {
  static_assert(kDirectGemmColumns % kHalfLanes<T> == 0);
  const GemmGeometry& geometry = product.geometry;
  const MatrixLayout left = geometry.left();
  multiply_panel<T>(
      {.left = {static_cast<const T*>(product.left), left.row_stride, left.column_stride},
       .right = static_cast<const T*>(product.right),
       .right_stride = geometry.right().row_stride,
       .sums = static_cast<T*>(product.out),
       .sums_stride = geometry.out().row_stride,
       .rows = geometry.rows(),
       .depth = geometry.depth(),
       .accumulates = false},
      geometry.columns());
}

template <class Element>
HWY_NOINLINE void multiply_on_stack(const Gemm& product) {
  using T = Sum<Element>;
  HWY_ALIGN T wide_left[kSmallGemmSize * kSmallGemmSize];
  HWY_ALIGN T wide_right[kSmallGemmSize * kSmallGemmSize];
  HWY_ALIGN T sums[kSmallGemmSize * kSmallGemmSize];

  const GemmGeometry& geometry = product.geometry;
  const int64_t rows = geometry.rows();
  const int64_t columns = geometry.columns();
  const int64_t depth = geometry.depth();
  const int64_t width = round_up(columns, kHalfLanes<T>);

  const auto left = matrix_of<Element>(product.left, geometry.left());
  const auto right = matrix_of<Element>(product.right, geometry.right());
  PanelProduct<T> panel{.left = {wide_left, depth},
                        .right = wide_right,
                        .right_stride = width,
                        .sums = sums,
                        .sums_stride = width,
                        .rows = rows,
                        .depth = depth,
                        .accumulates = false};
  if constexpr (kSumsAsItself<Element>) {
    panel.left = left;
  } else {
    widen(left, rows, depth, wide_left, depth);
  }
  widen_padded(right, depth, columns, wide_right, width);
  multiply_panel(panel, width);
  finish<Element>(product, {0, 0, rows, columns}, sums, width);
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
