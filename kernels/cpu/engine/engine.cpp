#include <opsmith/kernels/cpu/engine/engine.h>

namespace opsmith::cpu {

uint32_t run_formula(const detail::FormulaCall& call, const Loops* variants) {
  const Loops& loops = variants[call.formula.variant];
  return call.reductions.empty() ? run_pointwise(call, loops) : run_reduction(call, loops);
}

}  // namespace opsmith::cpu
