// Random numbers from a seed of the caller's, for a framework that has its own generator.
#pragma once

#include <opsmith/core/random_stream.h>

namespace opsmith::detail {

/// Until the end of the scope, this thread draws from the start of `seed`'s stream.
class OPSMITH_API RandomScope {
 public:
  explicit RandomScope(uint64_t seed);
  ~RandomScope();
  RandomScope(const RandomScope&) = delete;
  RandomScope& operator=(const RandomScope&) = delete;

  bool has_drawn() const { return unused_.first_counter != 0; }

 private:
  RandomStream unused_;
  RandomStream* outer_;
};

}  // namespace opsmith::detail
