// The CPU engines, which feed tensors of any layout and dtype to a formula's vector loops.
#pragma once

#include <opsmith/infer/formula.h>
#include <opsmith/kernels/cpu/engine/loop.h>

namespace opsmith::cpu {

OPSMITH_API uint32_t run_pointwise(const detail::FormulaCall& call, const Loops& loops);
OPSMITH_API uint32_t run_reduction(const detail::FormulaCall& call, const Loops& loops);
uint32_t run_windows(const detail::FormulaCall& call, const Loops& loops);  // in pool/formula.cpp

}  // namespace opsmith::cpu
