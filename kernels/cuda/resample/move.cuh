// Moving an element whose size is known only at run time, so that one kernel serves every dtype.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace opsmith::cuda {

/// A negative `source` stands for the low bytes of `constant`.
__device__ inline void move_or_fill(void* to, int64_t place, const void* from, int64_t source,
                                    int element_bytes, uint64_t constant) {
  const auto move = [&]<class Word>(Word filler) {
    static_cast<Word*>(to)[place] = source < 0 ? filler : static_cast<const Word*>(from)[source];
  };
  if (element_bytes == 1) return move(static_cast<uint8_t>(constant));
  if (element_bytes == 2) return move(static_cast<uint16_t>(constant));
  if (element_bytes == 4) return move(static_cast<uint32_t>(constant));
  move(constant);
}

}  // namespace opsmith::cuda
