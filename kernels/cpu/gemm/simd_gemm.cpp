#include <opsmith/core/error.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/cpu/gemm/simd_gemm.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/gemm/simd_gemm.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/gemm/blocked-inl.h>
#include <opsmith/kernels/cpu/gemm/dots-inl.h>
#include <opsmith/kernels/cpu/gemm/small-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

template <class Element>
HWY_NOINLINE void multiply_blocked(const Gemm& product) {
  gemm_detail::BlockedProduct<Element>(product).run();
}

template <class Element>
HWY_INLINE void multiply_elements(const Gemm& product, GemmMethod method) {
  switch (method) {
    case GemmMethod::Direct:
      if constexpr (sizeof(Element) >= 4) gemm_detail::multiply_directly<Element>(product);
      return;
    case GemmMethod::Small:
      return gemm_detail::multiply_on_stack<Element>(product);
    case GemmMethod::Dots:
      return gemm_detail::multiply_as_dots<Element>(product);
    case GemmMethod::Blocked:
      return multiply_blocked<Element>(product);
  }
}

void multiply_matrices(const Gemm& product, GemmMethod method) {
  switch (product.dtype) {
    case DType::UInt8:
    case DType::Int8:
      return multiply_elements<uint8_t>(product, method);
    case DType::Int16:
      return multiply_elements<uint16_t>(product, method);
    case DType::Int32:
      return multiply_elements<uint32_t>(product, method);
    case DType::Int64:
      return multiply_elements<uint64_t>(product, method);
    case DType::Float16:
      return multiply_elements<Float16>(product, method);
    case DType::BFloat16:
      return multiply_elements<BFloat16>(product, method);
    case DType::Float32:
      return multiply_elements<float>(product, method);
    case DType::Float64:
      return multiply_elements<double>(product, method);
    case DType::Bool:
      throw TypeError("cannot multiply matrices of bool");
  }
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(multiply_matrices);

void simd_gemm(const Gemm& product, GemmMethod method) {
  HWY_DYNAMIC_DISPATCH(multiply_matrices)(product, method);
}

}  // namespace opsmith::cpu
#endif
