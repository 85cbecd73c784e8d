// What the kernels that map a tensor to a contiguous one of its sizes, row by row, have in common.
#pragma once

#include <opsmith/core/tensor.h>
#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/support/selected.h>
#include <opsmith/kernels/cpu/support/stream_scope.h>

namespace opsmith::cpu {

/// A contiguous input and output. They have one floating dtype, or the input has 16 bits and the
/// output is float32. They may be the same memory, so a loop reads each row before it writes it.
struct PackedOperands {
  const void* input;
  void* out;
  DType input_dtype;
  DType out_dtype;
  bool outgrows_cache = false;

  /// The same, starting `offset` elements further on.
  PackedOperands advanced(int64_t offset) const {
    return {static_cast<const char*>(input) + offset * element_size(input_dtype),
            static_cast<char*>(out) + offset * element_size(out_dtype), input_dtype, out_dtype,
            outgrows_cache};
  }
};

/// An input of any other layout or dtype is first copied into `out`, which saves a temporary.
/// `format` is that of `out`.
inline PackedOperands pack_operands(const Tensor& out, const Tensor& input,
                                    MemoryFormat format = MemoryFormat::Contiguous) {
  const bool widens = is_reduced_float(input.dtype()) && out.dtype() == DType::Float32;
  const bool readable = input.is_contiguous(format) && (input.dtype() == out.dtype() || widens);
  if (!readable) cpu::copy(out, input);
  const Tensor& source = readable ? input : out;
  return {source.data(), out.mutable_data(), source.dtype(), out.dtype(),
          outgrows_cache(out, source)};
}

/// Calls `loop(input, out)` with pointers to their element types.
template <class Loop>
void visit_operands(const PackedOperands& operands, const Loop& loop) {
  const auto run = [&]<class In, class Out>(In /*input*/, Out /*out*/) {
    loop(static_cast<const In*>(operands.input), static_cast<Out*>(operands.out));
  };
  const bool widens = operands.out_dtype != operands.input_dtype;
  switch (operands.input_dtype) {
    case DType::Float16:
      only_for<DType::Float16>();
      return widens ? run(Float16{}, float{}) : run(Float16{}, Float16{});
    case DType::BFloat16:
      only_for<DType::BFloat16>();
      return widens ? run(BFloat16{}, float{}) : run(BFloat16{}, BFloat16{});
    case DType::Float32:
      return run(float{}, float{});
    default:
      only_for<DType::Float64>();
      return run(double{}, double{});
  }
}

/// The grain of a parallel loop over tasks of this many elements each.
inline int64_t grain_for(int64_t task_elements) {
  constexpr int64_t kElementsPerThread = 16384;
  return task_elements >= kElementsPerThread ? 1 : kElementsPerThread / task_elements;
}

}  // namespace opsmith::cpu
