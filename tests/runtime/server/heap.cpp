// A program's own malloc takes the place of the C library's in every library, and `new` calls it.
// This one passes on to the C library's, or to AddressSanitizer's, which calls it before it has set
// itself up. So this file is never instrumented.
#include "heap.h"

#include <link.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <string_view>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void* __libc_malloc(size_t bytes) noexcept;
void* __libc_calloc(size_t count, size_t bytes) noexcept;
void* __libc_realloc(void* block, size_t bytes) noexcept;
void* __libc_memalign(size_t alignment, size_t bytes) noexcept;
void __libc_free(void* block) noexcept;
void* __interceptor_malloc(size_t bytes) noexcept;
void* __interceptor_calloc(size_t count, size_t bytes) noexcept;
void* __interceptor_realloc(void* block, size_t bytes) noexcept;
void* __interceptor_memalign(size_t alignment, size_t bytes) noexcept;
void __interceptor_free(void* block) noexcept;
size_t __sanitizer_get_current_allocated_bytes();
}
// NOLINTEND(bugprone-reserved-identifier)

namespace opsmith {
namespace {

#if defined(UNDER_ADDRESS_SANITIZER)
constexpr Sanitizer kSanitizer = Sanitizer::Address;
#define REAL(function) __interceptor_##function
#elif defined(UNDER_THREAD_SANITIZER)
constexpr Sanitizer kSanitizer = Sanitizer::Thread;
#else
constexpr Sanitizer kSanitizer = Sanitizer::None;
#define REAL(function) __libc_##function
#endif

struct AddressRange {
  uintptr_t begin;
  uintptr_t end;
};

constinit std::atomic<int64_t> counted_bytes = 0;
constinit std::atomic<bool> is_armed = false;
constinit std::atomic<int64_t> allocations_left = 0;
constinit std::atomic<Shortage> shortage_now = Shortage::Brief;

int add_if_spared(dl_phdr_info* library, size_t /*size*/, void* ranges) {
  std::string_view name = library->dlpi_name;
  name.remove_prefix(name.rfind('/') + 1);
  constexpr std::string_view kSpared[] = {"libomp", "libgomp", "libopenblas", "ld-"};
  if (std::ranges::none_of(kSpared, [&](auto start) { return name.starts_with(start); })) return 0;
  for (int i = 0; i < library->dlpi_phnum; ++i) {
    const ElfW(Phdr) & segment = library->dlpi_phdr[i];
    const uintptr_t begin = library->dlpi_addr + segment.p_vaddr;
    static_cast<std::vector<AddressRange>*>(ranges)->push_back({begin, begin + segment.p_memsz});
  }
  return 0;
}

const std::vector<AddressRange>& spared_code() {
  static const std::vector<AddressRange> ranges = [] {
    std::vector<AddressRange> found;
    dl_iterate_phdr(add_if_spared, &found);
    return found;
  }();
  return ranges;
}

[[maybe_unused]] bool must_fail(const void* caller) {
  if (!is_armed) return false;
  const auto holds_caller = [address = reinterpret_cast<uintptr_t>(caller)](AddressRange range) {
    return range.begin <= address && address < range.end;
  };
  if (std::ranges::any_of(spared_code(), holds_caller)) return false;
  const int64_t left = allocations_left--;
  if (left > 0 || (left < 0 && shortage_now == Shortage::Brief)) return false;
  errno = ENOMEM;
  return true;
}

/// A sanitizer keeps a count of its own.
[[maybe_unused]] void* counted(void* block, int sign = 1) {
  if constexpr (kSanitizer == Sanitizer::None) {
    counted_bytes += sign * static_cast<int64_t>(malloc_usable_size(block));
  }
  return block;
}

}  // namespace

Sanitizer sanitizer() { return kSanitizer; }

int64_t live_bytes() {
  if constexpr (kSanitizer != Sanitizer::None) {
    return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
  }
  return counted_bytes;
}

FailingAllocation::FailingAllocation(int64_t index, Shortage shortage) {
  spared_code();
  allocations_left = index;
  shortage_now = shortage;
  is_armed = true;
}

FailingAllocation::~FailingAllocation() { is_armed = false; }

bool FailingAllocation::was_reached() { return allocations_left < 0; }

}  // namespace opsmith

#ifdef REAL

using opsmith::counted;
using opsmith::must_fail;

extern "C" {

void* malloc(size_t bytes) noexcept {
  return must_fail(__builtin_return_address(0)) ? nullptr : counted(REAL(malloc)(bytes));
}

void* calloc(size_t count, size_t bytes) noexcept {
  return must_fail(__builtin_return_address(0)) ? nullptr : counted(REAL(calloc)(count, bytes));
}

void* realloc(void* block, size_t bytes) noexcept {
  if (must_fail(__builtin_return_address(0))) return nullptr;
  return counted(REAL(realloc)(counted(block, -1), bytes));
}

void* memalign(size_t alignment, size_t bytes) noexcept {
  if (must_fail(__builtin_return_address(0))) return nullptr;
  return counted(REAL(memalign)(alignment, bytes));
}

[[gnu::alias("memalign")]] void* aligned_alloc(size_t alignment, size_t bytes) noexcept;

int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  if (must_fail(__builtin_return_address(0))) return ENOMEM;
  *block = counted(REAL(memalign)(alignment, bytes));
  return *block != nullptr ? 0 : ENOMEM;
}

void free(void* block) noexcept { REAL(free)(counted(block, -1)); }

}  // extern "C"

#endif

#ifdef UNDER_ADDRESS_SANITIZER

// The sanitizer's own `new` calls no malloc.
void* operator new(size_t bytes) {
  void* block = malloc(bytes);
  return block != nullptr ? block : throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return malloc(bytes); }
void* operator new[](size_t bytes) { return operator new(bytes); }
void* operator new[](size_t bytes, const std::nothrow_t&) noexcept { return malloc(bytes); }
void operator delete(void* block) noexcept { free(block); }
void operator delete(void* block, size_t) noexcept { free(block); }
void operator delete[](void* block) noexcept { free(block); }
void operator delete[](void* block, size_t) noexcept { free(block); }

#endif
