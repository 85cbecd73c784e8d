// Products of any size, in blocks that are widened into a bounded workspace and stay in cache.

#if defined(OPSMITH_KERNELS_CPU_GEMM_BLOCKED_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_GEMM_BLOCKED_INL_H_
#undef OPSMITH_KERNELS_CPU_GEMM_BLOCKED_INL_H_
#else
#define OPSMITH_KERNELS_CPU_GEMM_BLOCKED_INL_H_
#endif

#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/cpu/gemm/convert-inl.h>
#include <opsmith/kernels/cpu/gemm/tiles-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {

/// Works out the result one block at a time. For each slice of the depth it widens the right factor
/// into panels, then takes strips of the left factor across them. A block's sums are kept wide
/// until the last slice, so the result is rounded once.
template <class Element>
class BlockedProduct {
 public:
  explicit BlockedProduct(const Gemm& product)
      : product_(product),
        left_(matrix_of<Element>(product.left, product.geometry.left())),
        right_(matrix_of<Element>(product.right, product.geometry.right())),
        depth_(product.geometry.depth()) {
    const int64_t rows = product.geometry.rows();
    const int64_t slice = HWY_MIN(depth_, kSliceDepth);
    width_ = round_up(HWY_MIN(product.geometry.columns(), kBlockColumns), kLine);
    const int64_t panels_size = slice * width_;
    const int64_t sums_size = HWY_MIN(rows, has_one_slice() ? kStripRows : kBlockRows) * width_;
    const int64_t strip_size = HWY_MIN(rows, kStripRows) * slice;
    workspace_ = allocate({(panels_size + sums_size + strip_size) * kBytes}, DType::UInt8);
    panels_ = static_cast<T*>(workspace_.mutable_data());
    sums_ = panels_ + panels_size;
    strip_ = sums_ + sums_size;
  }

  void run() const {
    const GemmGeometry& geometry = product_.geometry;
    for (int64_t row = 0; row < geometry.rows(); row += kBlockRows) {
      for (int64_t column = 0; column < geometry.columns(); column += kBlockColumns) {
        multiply_block({row, column, HWY_MIN(kBlockRows, geometry.rows() - row),
                        HWY_MIN(kBlockColumns, geometry.columns() - column)});
      }
    }
  }

 private:
  using T = Sum<Element>;
  static constexpr int64_t kBytes = sizeof(T);
  static constexpr int64_t kLine = 64 / kBytes;

  // The panels and a strip share the L2 cache.
  static constexpr int64_t kSliceDepth = 256;
  static constexpr int64_t kBlockColumns = 2048 / kBytes;
  static constexpr int64_t kStripRows = 96;
  static constexpr int64_t kBlockRows = 6 * kStripRows;

  struct Slice {
    int64_t begin;
    int64_t depth;
  };

  bool has_one_slice() const { return depth_ <= kSliceDepth; }

  void multiply_block(const Block& block) const {
    if (depth_ == 0) __builtin_memset(sums_, 0, HWY_MIN(block.rows, kStripRows) * width_ * kBytes);
    for (int64_t begin = 0; begin == 0 || begin < depth_; begin += kSliceDepth) {
      const Slice slice{begin, HWY_MIN(kSliceDepth, depth_ - begin)};
      for (int64_t row = 0; row < block.rows; row += kStripRows) {
        const Block strip{block.row + row, block.column, HWY_MIN(kStripRows, block.rows - row),
                          block.columns};
        T* const sums = has_one_slice() ? sums_ : sums_ + row * width_;
        if (depth_ > 0) multiply_strip(strip, slice, sums, /*widens_panels=*/row == 0);
        if (begin + slice.depth == depth_) finish<Element>(product_, strip, sums, width_);
      }
    }
  }

  /// The first strip widens each panel just before it uses it, and the others find it ready.
  void multiply_strip(const Block& strip, Slice slice, T* sums, bool widens_panels) const {
    const Matrix<const T> left = widened_strip(strip, slice);
    const bool is_only_strip = product_.geometry.rows() <= kStripRows;
    for (int64_t column = 0; column < strip.columns; column += kPanelWidth<T>) {
      const int64_t columns = HWY_MIN(kPanelWidth<T>, strip.columns - column);
      const int64_t width = round_up(columns, kHalfLanes<T>);
      T* const panel = is_only_strip ? panels_ : panels_ + column * slice.depth;
      if (widens_panels) {
        widen_padded(right_.from(slice.begin, strip.column + column), slice.depth, columns, panel,
                     width);
      }
      multiply_panel<T>({.left = left,
                         .right = panel,
                         .right_stride = width,
                         .sums = sums + column,
                         .sums_stride = width_,
                         .rows = strip.rows,
                         .depth = slice.depth,
                         .accumulates = slice.begin > 0},
                        width);
    }
  }

  Matrix<const T> widened_strip(const Block& strip, Slice slice) const {
    const Matrix<const Element> from = left_.from(strip.row, slice.begin);
    if constexpr (kSumsAsItself<Element>) {
      if (from.column_stride == 1) return from;
    }
    widen(from, strip.rows, slice.depth, strip_, slice.depth);
    return {strip_, slice.depth};
  }

  const Gemm& product_;
  Matrix<const Element> left_;
  Matrix<const Element> right_;
  int64_t depth_;
  int64_t width_;  // of a row of sums

  Tensor workspace_;
  T* panels_;
  T* sums_;
  T* strip_;
};

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
