// The interface between the CPU engines and the vector loops that are generated from formulas.
// Generated code parses this once for each SIMD target, so it includes nothing heavy.
#pragma once

#include <opsmith/core/export.h>
#include <stddef.h>
#include <stdint.h>

namespace opsmith::detail {
struct FormulaCall;
}

namespace opsmith::cpu {

inline constexpr size_t kMaxLoopInputs = 16;
inline constexpr size_t kMaxLoopScalars = 16;
inline constexpr size_t kMaxLoopOutputs = 8;

/// Every loop advances by a number of elements that divides this.
inline constexpr size_t kMaxLoopStep = 32;

/// How a loop reaches an operand. The 16-bit forms are for float32 loops alone. The outputs of a
/// reduction's loop are native if there are several, and any of a gradient's several may be null.
enum class Access : uint8_t {
  Native,
  Broadcast,
  Float16,
  BFloat16,
  EvenOddBFloat16,  // what a loop makes of BFloat16 when it meets no other dtype
};

struct LoopOperand {
  void* data;
  Access access;
};

/// A number in both of the forms that a loop may need.
struct LoopScalar {
  double real;
  int64_t integer;
};

struct LoopArguments {
  LoopOperand inputs[kMaxLoopInputs];
  LoopOperand outputs[kMaxLoopOutputs];
  LoopScalar scalars[kMaxLoopScalars];
  /// Whether the stores may bypass the cache. There is then one output, which starts on a cache
  /// line, and `count` is a multiple of kMaxLoopStep.
  bool streams = false;
};

/// Evaluates a formula on `count` consecutive elements, at least one, and returns its fault bits.
///
/// A loop takes only whole steps, so a value never depends on its place. Operands shorter than
/// kMaxLoopStep must be padded to it. Otherwise the last step moves back to end at `count`, so an
/// output may alias an input only if `count` is a multiple of kMaxLoopStep.
using Loop = uint32_t (*)(const LoopArguments& arguments, size_t count);

/// The loops of one variant of a formula. Those that its dtypes cannot need are null.
struct Loops {
  /// The formula on elements, by compute type. In a reduction they give one output for each
  /// accumulator; all are null if the one accumulator takes the one input as it is.
  Loop float32 = nullptr;
  Loop float64 = nullptr;
  Loop int32 = nullptr;
  Loop int64 = nullptr;
  /// What a reduction does with its totals, which are the inputs. Null if the total is the result.
  Loop finish_float32 = nullptr;  // only for windows
  Loop finish_float64 = nullptr;
  Loop finish_int64 = nullptr;
  /// Whether the formula on elements costs little beside its loads and stores.
  bool is_short = false;
};

/// The CPU kernel of every formula op. `variants` is the op's table for this machine's SIMD target.
OPSMITH_API uint32_t run_formula(const detail::FormulaCall& call, const Loops* variants);

}  // namespace opsmith::cpu
