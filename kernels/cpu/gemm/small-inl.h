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

/// Each matrix is used where it lies if the inner loops can take it, and is otherwise on the stack.
template <class Element>
HWY_NOINLINE void multiply_small(const Gemm& product) {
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
    if (width == columns && right.column_stride == 1) {
      panel.right = right.data;
      panel.right_stride = right.row_stride;
    }
    if (width == columns && product.addend == nullptr && product.alpha.to<T>() == 1) {
      panel.sums = static_cast<T*>(product.out);
      panel.sums_stride = geometry.out().row_stride;
    }
  } else {
    widen(left, rows, depth, wide_left, depth);
  }

  if (panel.right == wide_right) widen_padded(right, depth, columns, wide_right, width);
  multiply_panel(panel, width);
  if (panel.sums == sums) finish<Element>(product, {0, 0, rows, columns}, sums, width);
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
