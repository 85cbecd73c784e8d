#include <opsmith/core/error.h>
#include <opsmith/core/small_blocks.h>

#include <utility>

namespace opsmith::detail {
namespace {

/// Owns a thread's shelves. They are on the heap, since a library that is opened at run time gets
/// little static thread storage.
class ShelfOwner {
 public:
  ShelfOwner() { this_thread_shelves = new Shelf[kMaxBlockUnits + 1]{}; }
  ShelfOwner(const ShelfOwner&) = delete;
  ShelfOwner& operator=(const ShelfOwner&) = delete;

  ~ShelfOwner() {
    const Shelf* shelves = std::exchange(this_thread_shelves, nullptr);
    for (const Shelf& shelf : List<Shelf>(shelves, kMaxBlockUnits + 1)) {
      for (size_t i = 0; i < shelf.count; ++i) {
        std::free(shelf.blocks[i]);
      }
    }
    delete[] shelves;
  }
};

constinit thread_local bool had_shelves = false;

}  // namespace

constinit thread_local Shelf* this_thread_shelves = nullptr;

void* allocate_fresh_block(uint8_t units) {
  // An op in a late destructor finds the shelves gone, and must not make them again.
  if (this_thread_shelves == nullptr && !std::exchange(had_shelves, true)) {
    static thread_local const ShelfOwner owner;
  }
  void* block = std::malloc(units * kBlockUnit);
  if (block == nullptr) throw MemoryError("cannot allocate ", units * kBlockUnit, " bytes on cpu");
  return block;
}

}  // namespace opsmith::detail
