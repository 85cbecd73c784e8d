#include <opsmith/kernels/cpu/gemm/pairs.h>
#include <opsmith/kernels/cpu/gemm/panels.h>
#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/support/selected.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/gemm/panels.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/gemm/sliding-inl.h>
#include <opsmith/kernels/cpu/gemm/tiles-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

using gemm_detail::multiply_in_tiles;
using gemm_detail::WideLanes;

void multiply_words(const PanelProduct& product) {
  switch (product.word) {
    case Word::Float32:
      if (product.sliding_rows > 0) return gemm_detail::multiply_sliding<WideLanes<float>>(product);
      return multiply_in_tiles<WideLanes<float>>(product);
    case Word::Float64:
      only_for<DType::Float64>();
      return multiply_in_tiles<WideLanes<double>>(product);
    case Word::UInt32:
      only_for<DType::UInt8, DType::Int8, DType::Int16, DType::Int32>();
      return multiply_in_tiles<WideLanes<uint32_t>>(product);
    case Word::UInt64:
      only_for<DType::Int64>();
      return multiply_in_tiles<WideLanes<uint64_t>>(product);
    case Word::BFloat16Pair:
      return multiply_pair_panel(product);
  }
}

void multiply_halves(const PanelProduct& product, DType right_dtype) {
  if (right_dtype == DType::Float16) {
    only_for<DType::Float16>();
    return multiply_in_tiles<WideLanes<Float16>>(product);
  }
  only_for<DType::BFloat16>();
  multiply_in_tiles<WideLanes<BFloat16>>(product);
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(multiply_words);
HWY_EXPORT(multiply_halves);

void multiply_panel(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_words)(product); }

void multiply_narrow_panel(const PanelProduct& product, DType right_dtype) {
  HWY_DYNAMIC_DISPATCH(multiply_halves)(product, right_dtype);
}

}  // namespace opsmith::cpu
#endif
