#include <opsmith/core/cpu_allocator.h>
#include <opsmith/core/forks.h>
#include <opsmith/core/lifetime.h>
#include <opsmith/core/poison.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>

namespace opsmith {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kSmallestCached = size_t{64} << 10;  // below this, malloc reuses its own pages
constexpr size_t kDefaultLimit = size_t{512} << 20;

size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Eight size classes to an octave: near sizes share blocks, and at most an eighth is wasted.
size_t block_size(size_t bytes) { return round_up(bytes, std::bit_floor(bytes) / 8); }

void* allocate_fresh(size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  // Blocks of a round size would otherwise start a line apart within their pages. A load then looks
  // to the processor like the store just before it, which can double the time of a pointwise op.
  const size_t alignment = bytes < kSmallestCached ? kCacheLine : kPage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : alignment, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);  // only advice, so a refusal is no error
#endif
  return data;
}

class CachingAllocator final : public Allocator {
 public:
  void* allocate(size_t bytes, Device /*device*/) override {
    if (bytes < kSmallestCached) return allocate_fresh(bytes);
    const size_t size = block_size(bytes);
    void* data = take(size);
    if (data == nullptr) data = allocate_fresh(size);
    if (data == nullptr) {
      const std::lock_guard lock(mutex_);
      shrink_to(0);
      data = allocate_fresh(size);
    }
    if (data != nullptr) {
      ASAN_POISON_MEMORY_REGION(data, size);
      ASAN_UNPOISON_MEMORY_REGION(data, bytes);
    }
    return data;
  }

  void deallocate(void* data, size_t bytes, Device /*device*/) noexcept override {
    if (bytes < kSmallestCached || !keep({data, block_size(bytes)})) std::free(data);
  }

  size_t limit() {
    const std::lock_guard lock(mutex_);
    return limit_;
  }

  void set_limit(size_t bytes) {
    const std::lock_guard lock(mutex_);
    limit_ = bytes;
    shrink_to(bytes);
  }

  size_t cached() {
    const std::lock_guard lock(mutex_);
    return cached_;
  }

 private:
  struct Block {
    void* data;
    size_t size;
  };

  /// Few enough to search in less time than it takes to write the smallest of them.
  static constexpr size_t kMaxBlocks = 256;

  /// The most recently freed block of this size, whose lines are the likeliest to be in cache.
  void* take(size_t size) {
    const std::lock_guard lock(mutex_);
    for (size_t i = count_; i-- > 0;) {
      if (blocks_[i].size == size) return remove(i);
    }
    return nullptr;
  }

  bool keep(Block block) {
    const std::lock_guard lock(mutex_);
    if (block.size > limit_) return false;
    shrink_to(limit_ - block.size);
    if (count_ == kMaxBlocks) std::free(remove(0));
    ASAN_POISON_MEMORY_REGION(block.data, block.size);
    blocks_[count_++] = block;
    cached_ += block.size;
    return true;
  }

  void shrink_to(size_t bytes) {
    while (cached_ > bytes) {
      std::free(remove(0));
    }
  }

  void* remove(size_t index) {
    const Block block = blocks_[index];
    --count_;
    for (size_t i = index; i < count_; ++i) {
      blocks_[i] = blocks_[i + 1];
    }
    cached_ -= block.size;
    return block.data;
  }

  detail::BriefMutex<> mutex_;
  Block blocks_[kMaxBlocks] = {};  // oldest first
  size_t count_ = 0;
  size_t cached_ = 0;
  size_t limit_ = kDefaultLimit;
};

CachingAllocator& instance() { return detail::process_wide<CachingAllocator>(); }

}  // namespace

size_t cpu_cache_limit() { return instance().limit(); }
void set_cpu_cache_limit(size_t bytes) { instance().set_limit(bytes); }
size_t cpu_cached_bytes() { return instance().cached(); }
Allocator& detail::cpu_allocator() { return instance(); }

}  // namespace opsmith
