// A formula's loop together with its arguments, which can be run on any number of elements.
#pragma once

#include <opsmith/core/list.h>
#include <opsmith/core/scalar.h>
#include <opsmith/kernels/cpu/engine/loop.h>

namespace opsmith::cpu {

inline Loop element_loop(const Loops& loops, DType compute) {
  if (compute == DType::Float32) return loops.float32;
  if (compute == DType::Float64) return loops.float64;
  return compute == DType::Int32 ? loops.int32 : loops.int64;
}

/// Whether a loop that computes in `compute` reads and writes `dtype` by itself.
constexpr bool is_accessible(DType dtype, DType compute) {
  return dtype == compute || (compute == DType::Float32 && is_reduced_float(dtype));
}

/// For consecutive elements of an accessible dtype.
constexpr Access access_to(DType dtype) {
  if (!is_reduced_float(dtype)) return Access::Native;
  return dtype == DType::Float16 ? Access::Float16 : Access::BFloat16;
}

struct BoundLoop {
  BoundLoop(Loop function, DType compute_type, size_t inputs, size_t outputs, List<Scalar> scalars)
      : loop(function), compute(compute_type), input_count(inputs), output_count(outputs) {
#pragma GCC unroll 1
    for (size_t k = 0; k < scalars.size(); ++k) {
      arguments.scalars[k] = {scalars[k].to<double>(), scalars[k].to<int64_t>()};
    }
  }

  /// Runs on `count` elements, at least one, and touches no others. An output may be an exact alias
  /// of an input. The operands in `arguments` have to be set anew before each run.
  uint32_t run(size_t count) {
    if (count < kMaxLoopStep) return run_padded(0, count);
    const size_t tail = count % kMaxLoopStep;
    if (tail == 0 || !is_in_place()) return loop(arguments, count);
    const uint32_t faults = loop(arguments, count - tail);
    return faults | run_padded(count - tail, tail);
  }

  /// The same for one output, which bypasses the cache where it can. See streaming.h.
  uint32_t stream(size_t count);

  Loop loop;
  DType compute;
  size_t input_count;
  size_t output_count;
  LoopArguments arguments;

 private:
  bool is_in_place() const {
#pragma GCC unroll 1
    for (size_t k = 0; k < input_count; ++k) {
      if (arguments.inputs[k].data == arguments.outputs[0].data) return true;
    }
    return false;
  }

  size_t element_bytes(LoopOperand operand) const;

  /// Runs on `count` elements, possibly none, and leaves the operands just beyond them.
  uint32_t run_and_advance(size_t count);

  /// Runs on padded copies of fewer than kMaxLoopStep elements.
  uint32_t run_padded(size_t start, size_t count);
};

}  // namespace opsmith::cpu
