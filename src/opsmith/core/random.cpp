#include <opsmith/core/random.h>
#include <pthread.h>

#include <mutex>
#include <optional>
#include <random>

namespace opsmith {
namespace {

constinit std::mutex mutex;
constinit std::optional<RandomStream> unused_blocks;  // empty until seeded or first drawn from

/// A child must not inherit the lock from a thread that it does not have.
[[gnu::constructor]] void unlock_across_forks() {
  constexpr auto kUnlock = [] { mutex.unlock(); };
  pthread_atfork([] { mutex.lock(); }, kUnlock, kUnlock);
}

uint64_t unpredictable_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>()(entropy);
}

}  // namespace

void manual_seed(uint64_t seed) {
  const std::lock_guard lock(mutex);
  unused_blocks = RandomStream{seed, 0};
}

RandomStream reserve_random_blocks(uint64_t blocks) {
  const std::lock_guard lock(mutex);
  if (!unused_blocks) unused_blocks = RandomStream{unpredictable_seed(), 0};
  const RandomStream reserved = *unused_blocks;
  unused_blocks->first_counter += blocks;
  return reserved;
}

}  // namespace opsmith
