// Chooses Highway's targets. Include it before any Highway header.
#pragma once

// Each target costs a full compile of every kernel, so only those that pay are built. The engines
// keep vectors in arrays, which rules out the sizeless vectors of SVE and RVV.
#ifndef OPSMITH_SIMD_TARGETS
#define OPSMITH_SIMD_TARGETS (HWY_AVX3 | HWY_AVX2 | HWY_NEON)
#endif

// What runs where none of the above does. Highway keeps the one that the compiler flags allow.
#ifdef __SSE2__
#define OPSMITH_SIMD_BASELINE (HWY_SCALAR | HWY_EMU128 | (1LL << 14))  // SSE2, new in Highway 1.0.4
#else
#define OPSMITH_SIMD_BASELINE (HWY_SCALAR | HWY_EMU128 | HWY_NEON)
#endif

#define HWY_DISABLED_TARGETS (~((OPSMITH_SIMD_TARGETS) | OPSMITH_SIMD_BASELINE))
