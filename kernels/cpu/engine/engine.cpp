#include <opsmith/kernels/cpu/engine/engine.h>

namespace opsmith::cpu {

uint32_t run_formula(const detail::FormulaCall& call, const Loops* variants) {
  const Loops& loops = variants[call.formula.variant];
  if (call.reductions.empty()) return run_pointwise(call, loops);
  return call.windows != nullptr ? run_windows(call, loops) : run_reduction(call, loops);
}

}  // namespace opsmith::cpu
