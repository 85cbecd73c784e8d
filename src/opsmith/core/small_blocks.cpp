#include <opsmith/core/error.h>
#include <opsmith/core/lifetime.h>
#include <opsmith/core/small_blocks.h>

namespace opsmith::detail {
namespace {

/// On the heap, since a library that is opened at run time gets little static thread storage.
class Shelves final : public ThreadState {
 public:
  Shelves() { this_thread_shelves = shelves_; }

  ~Shelves() override {
    this_thread_shelves = nullptr;
    for (const Shelf& shelf : shelves_) {
      for (size_t i = 0; i < shelf.count; ++i) {
        std::free(shelf.blocks[i]);
      }
    }
  }

 private:
  Shelf shelves_[kMaxBlockUnits + 1] = {};
};

}  // namespace

constinit thread_local Shelf* this_thread_shelves = nullptr;

void* allocate_fresh_block(uint8_t units) {
  if (this_thread_shelves == nullptr) ThreadState::keep(std::make_unique<Shelves>());
  void* block = std::malloc(units * kBlockUnit);
  if (block == nullptr) throw MemoryError("cannot allocate ", units * kBlockUnit, " bytes on cpu");
  return block;
}

}  // namespace opsmith::detail
