// A product's matrices, and their elements as vectors of the type that sums them.

#if defined(OPSMITH_KERNELS_CPU_GEMM_ELEMENTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_GEMM_ELEMENTS_INL_H_
#undef OPSMITH_KERNELS_CPU_GEMM_ELEMENTS_INL_H_
#else
#define OPSMITH_KERNELS_CPU_GEMM_ELEMENTS_INL_H_
#endif

#include <opsmith/kernels/cpu/gemm/gemm.h>
#include <opsmith/kernels/cpu/simd/half-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {

/// Integer elements are always unsigned here: signed ones wrap to the same bits.
template <class Element>
using Sum = std::conditional_t<(sizeof(Element) >= 4), Element,
                               std::conditional_t<std::is_integral_v<Element>, uint32_t, float>>;

template <class Element>
inline constexpr bool kSumsAsItself = std::is_same_v<Element, Sum<Element>>;

template <class T>
inline constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

template <class T>
inline constexpr int64_t kHalfLanes = (kLanes<T> + 1) / 2;

template <class T>
using HalfTag = hn::CappedTag<T, kHalfLanes<T>>;

template <class T>
using LaneTag = hn::CappedTag<T, 1>;

inline constexpr int64_t kRegisters = HWY_ARCH_ARM_A64 || HWY_MAX_BYTES >= 64 ? 32 : 16;

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

template <class T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride = 1;

  HWY_INLINE T* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  HWY_INLINE Matrix from(int64_t row, int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
};

/// A dimension of size 1 counts as dense, so that a test of its stride alone picks the fast loop.
template <class Element>
HWY_INLINE Matrix<const Element> matrix_of(const void* data, const MatrixLayout& layout) {
  return {static_cast<const Element*>(data), layout.has_dense_columns() ? 1 : layout.row_stride,
          layout.has_dense_rows() ? 1 : layout.column_stride};
}

template <class D, class Element>
HWY_INLINE hn::Vec<D> load(D d, const Element* from) {
  if constexpr (kSumsAsItself<Element>) {
    return hn::LoadU(d, from);
  } else if constexpr (std::is_same_v<Element, Float16>) {
    return load_float16(d, &from->bits);
  } else if constexpr (std::is_same_v<Element, BFloat16>) {
    return load_bfloat16(d, &from->bits);
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Element, D>(), from));
  }
}

template <class D, class Element>
HWY_INLINE void store(D d, hn::Vec<D> value, Element* to) {
  if constexpr (kSumsAsItself<Element>) {
    hn::StoreU(value, d, to);
  } else if constexpr (std::is_same_v<Element, Float16>) {
    store_float16(d, value, &to->bits);
  } else if constexpr (std::is_same_v<Element, BFloat16>) {
    store_bfloat16(d, value, &to->bits);
  } else {
    const hn::Rebind<Element, D> narrow;
    hn::StoreU(hn::TruncateTo(narrow, value), narrow, to);
  }
}

template <class Element>
HWY_INLINE Sum<Element> load_one(const Element* from) {
  return hn::GetLane(load(LaneTag<Sum<Element>>(), from));
}

template <class V>
HWY_INLINE V multiply_add(V a, V b, V addend) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::MulAdd(a, b, addend);
  } else {
    return hn::Add(hn::Mul(a, b), addend);
  }
}

/// Calls `body(d, index)` on vectors that cover [0, count) exactly, the widest first.
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + kLanes<T> <= count; index += kLanes<T>) {
    body(hn::ScalableTag<T>(), index);
  }
  if (index + kHalfLanes<T> <= count) {
    body(HalfTag<T>(), index);
    index += kHalfLanes<T>;
  }
  for (; index < count; ++index) {
    body(LaneTag<T>(), index);
  }
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
