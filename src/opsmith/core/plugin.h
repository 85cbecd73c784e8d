// The CUDA back end is a library of its own, opened on first use, so that the core links no CUDA.
#pragma once

#include <opsmith/core/export.h>

namespace opsmith::detail {

/// Whether this build has the plug-in, or OPSMITH_CUDA_PLUGIN names one.
OPSMITH_API bool has_cuda_plugin();

/// Opens the plug-in and lets it register itself, once. Throws if it cannot be opened.
void load_cuda_plugin();

}  // namespace opsmith::detail
