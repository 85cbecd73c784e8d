// Kernels that only move elements are instantiated by their size.
#pragma once

#include <opsmith/core/dtype.h>
#include <opsmith/kernels/cpu/support/selected.h>

namespace opsmith::cpu {

/// Visits the unsigned type that is as large as `dtype`.
template <class Visitor>
void visit_word(DType dtype, Visitor&& visitor) {
  switch (element_size(dtype)) {
    case 1:
      only_for<DType::Bool, DType::UInt8, DType::Int8>();
      return visitor(std::type_identity<uint8_t>{});
    case 2:
      only_for<DType::Int16, DType::Float16, DType::BFloat16>();
      return visitor(std::type_identity<uint16_t>{});
    case 4:
      return visitor(std::type_identity<uint32_t>{});
    default:
      return visitor(std::type_identity<uint64_t>{});
  }
}

}  // namespace opsmith::cpu
