#include <opsmith/core/forks.h>
#include <opsmith/core/random.h>
#include <opsmith/core/random_scope.h>

#include <optional>
#include <random>
#include <utility>

namespace opsmith {
namespace {

constinit detail::BriefMutex<> mutex;
constinit std::optional<RandomStream> unused_blocks;  // empty until seeded or first drawn from
constinit thread_local RandomStream* scoped_blocks = nullptr;

uint64_t unpredictable_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>()(entropy);
}

}  // namespace

void manual_seed(uint64_t seed) {
  const std::lock_guard lock(mutex);
  unused_blocks = RandomStream{seed, 0};
}

RandomStream kernel_detail::reserve_random_blocks(uint64_t blocks) {
  if (scoped_blocks != nullptr) {
    const RandomStream reserved = *scoped_blocks;
    scoped_blocks->first_counter += blocks;
    return reserved;
  }
  const std::lock_guard lock(mutex);
  if (!unused_blocks) unused_blocks = RandomStream{unpredictable_seed(), 0};
  const RandomStream reserved = *unused_blocks;
  unused_blocks->first_counter += blocks;
  return reserved;
}

detail::RandomScope::RandomScope(uint64_t seed)
    : unused_{seed, 0}, outer_(std::exchange(scoped_blocks, &unused_)) {}

detail::RandomScope::~RandomScope() { scoped_blocks = outer_; }

}  // namespace opsmith
