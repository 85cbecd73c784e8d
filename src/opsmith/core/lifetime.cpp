#include <opsmith/core/lifetime.h>
#include <pthread.h>

#include <new>
#include <tuple>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): LeakSanitizer's
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* object);

namespace opsmith::detail {
namespace {

/// Holds each thread's newest state. If its destructor makes more, it is run again.
pthread_key_t key;
constinit std::atomic<bool> has_key = false;

[[gnu::constructor(101)]] void create_key() {
  const auto destroy = [](void* newest) { delete static_cast<ThreadState*>(newest); };
  has_key = pthread_key_create(&key, destroy) == 0;
}

/// Threads that end after the library is unloaded must not call into it.
[[gnu::destructor(101)]] void delete_key() {
  if (has_key.exchange(false)) pthread_key_delete(key);
}

}  // namespace

void ThreadState::keep(std::unique_ptr<ThreadState> state) {
  if (has_key) {
    auto* older = static_cast<ThreadState*>(pthread_getspecific(key));
    if (pthread_setspecific(key, state.get()) != 0 && has_key) throw std::bad_alloc();
    state->older_.reset(older);
  }
  // At exit OpenMP ends its threads once the key is gone, and what they kept would pass for a leak.
  if (__lsan_ignore_object != nullptr) __lsan_ignore_object(state.get());
  std::ignore = state.release();
}

}  // namespace opsmith::detail
