// Host memory. Fresh pages cost more than most pointwise ops, so large freed blocks are kept.
#pragma once

#include <opsmith/core/backend.h>

namespace opsmith {

/// The most bytes of freed blocks that are kept for reuse: 512 MiB unless set.
OPSMITH_API size_t cpu_cache_limit();

/// Sets the limit, and frees the least recently used blocks down to it.
OPSMITH_API void set_cpu_cache_limit(size_t bytes);

/// The bytes of freed blocks that are kept now.
OPSMITH_API size_t cpu_cached_bytes();

namespace detail {

/// Its blocks are aligned to a cache line.
OPSMITH_API Allocator& cpu_allocator();

}  // namespace detail
}  // namespace opsmith
