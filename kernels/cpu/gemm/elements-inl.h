// A product's elements, as vectors of the type that sums them.

#if defined(OPSMITH_KERNELS_CPU_GEMM_ELEMENTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_GEMM_ELEMENTS_INL_H_
#undef OPSMITH_KERNELS_CPU_GEMM_ELEMENTS_INL_H_
#else
#define OPSMITH_KERNELS_CPU_GEMM_ELEMENTS_INL_H_
#endif

#include <opsmith/core/error.h>
#include <opsmith/kernels/cpu/gemm/panels.h>
#include <opsmith/kernels/cpu/support/elements-inl.h>
#include <opsmith/kernels/cpu/support/selected.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {

template <class Element>
using Sum = std::conditional_t<(sizeof(Element) >= 4), Element,
                               std::conditional_t<std::is_integral_v<Element>, uint32_t, float>>;

template <class Element>
inline constexpr bool kIsNarrowInteger = std::is_integral_v<Element> && sizeof(Element) < 4;

template <class T>
inline constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

inline constexpr int64_t kRegisters = HWY_ARCH_ARM_A64 || HWY_MAX_BYTES >= 64 ? 32 : 16;

/// Calls `body` with a value of the type that stands for `dtype`. Integers are unsigned.
template <class Body>
HWY_INLINE void visit_element(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::UInt8:
    case DType::Int8:
      only_for<DType::UInt8, DType::Int8>();
      return body(uint8_t{});
    case DType::Int16:
      only_for<DType::Int16>();
      return body(uint16_t{});
    case DType::Int32:
      only_for<DType::Int32>();
      return body(uint32_t{});
    case DType::Int64:
      only_for<DType::Int64>();
      return body(uint64_t{});
    case DType::Float16:
      only_for<DType::Float16>();
      return body(Float16{});
    case DType::BFloat16:
      only_for<DType::BFloat16>();
      return body(BFloat16{});
    case DType::Float32:
      return body(float{});
    case DType::Float64:
      only_for<DType::Float64>();
      return body(double{});
    case DType::Bool:
      throw TypeError("cannot multiply matrices of bool");
  }
}

template <class D, class Element>
HWY_INLINE hn::Vec<D> load(D d, const Element* from) {
  if constexpr (kIsNarrowInteger<Element>) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Element, D>(), from));
  } else {
    return load_elements(d, from);
  }
}

template <class D, class Element>
HWY_INLINE void store(D d, hn::Vec<D> value, Element* to) {
  if constexpr (kIsNarrowInteger<Element>) {
    const hn::Rebind<Element, D> narrow;
    hn::StoreU(hn::TruncateTo(narrow, value), narrow, to);
  } else {
    store_elements(d, value, to);
  }
}

template <class D, class Element>
HWY_INLINE hn::Vec<D> broadcast(D d, const Element* from) {
  return hn::Set(d, hn::GetLane(load(hn::CappedTag<hn::TFromD<D>, 1>(), from)));
}

/// `count` elements that lie `stride` apart, and zeros after them.
template <class D, class Element>
HWY_NOINLINE hn::Vec<D> gather(D d, const Element* from, int64_t stride, int64_t count) {
  Element lanes[hn::MaxLanes(d)] = {};
  for (int64_t i = 0; i < count; ++i) {
    lanes[i] = from[i * stride];
  }
  return load(d, lanes);
}

/// Reads `count` elements, at most a vector of them. The other lanes are zeros.
template <class D, class Element>
HWY_INLINE hn::Vec<D> load_first(D d, const Element* from, int64_t count) {
  if (count == kLanes<hn::TFromD<D>>) return load(d, from);
  if constexpr (std::is_integral_v<Element>) {
    return gather(d, from, 1, count);
  } else {
    return load_first_elements(d, from, count, hn::Zero(d));
  }
}

template <class D, class Element>
HWY_INLINE void store_first(D d, hn::Vec<D> value, Element* to, int64_t count) {
  if constexpr (std::is_integral_v<Element>) {
    if (count == kLanes<hn::TFromD<D>>) return store(d, value, to);
    Element lanes[hn::MaxLanes(d)];
    store(d, value, lanes);
    memcpy(to, lanes, count * sizeof(Element));
  } else {
    store_first_elements(d, value, to, count);
  }
}

template <class V>
HWY_INLINE V multiply_add(V a, V b, V addend) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::MulAdd(a, b, addend);
  } else {
    return hn::Add(hn::Mul(a, b), addend);
  }
}

/// How the inner loops read and multiply: here, with one widened element in each lane.
template <class E>
struct WideLanes {
  using Element = E;
  using T = Sum<E>;
  using Result = T;
  static constexpr int64_t kElementsPerLane = 1;

  template <class D>
  static HWY_INLINE hn::Vec<D> load_lanes(D d, const E* from) {
    return load(d, from);
  }

  template <class D>
  static HWY_INLINE hn::Vec<D> load_some_lanes(D d, const E* from, int64_t elements) {
    return load_first(d, from, elements);
  }

  template <class D, class V>
  static HWY_INLINE V accumulate(D, V a, V b, V sum) {
    return multiply_add(a, b, sum);
  }

  template <class D>
  static HWY_INLINE void store_result(D d, hn::Vec<D> sums, T* to) {
    hn::StoreU(sums, d, to);
  }
};

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
