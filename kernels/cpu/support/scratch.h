// Working memory for one thread of a kernel.
#pragma once

#include <opsmith/core/make_tensor.h>

namespace opsmith::cpu {

/// `count` uninitialised elements, aligned to a cache line. They are on the stack if they are few.
template <class T>
class Scratch {
 public:
  explicit Scratch(size_t count) {
    if (count > kLocalCount) heap_ = allocate({static_cast<int64_t>(count)}, dtype_of<T>);
  }

  T* data() { return heap_.defined() ? heap_.mutable_data<T>() : local_; }

 private:
  static constexpr size_t kLocalCount = 16384 / sizeof(T);

  alignas(64) T local_[kLocalCount];
  Tensor heap_;
};

}  // namespace opsmith::cpu
