// An error that surfaces in a later call than the one that caused it.
#pragma once

#include <opsmith/core/error.h>

namespace opsmith::detail {

/// Marks an Error whose message names its op already, so that the calls that it passes through on
/// its way out leave their names off.
class OPSMITH_API Late {
 public:
  virtual ~Late();
};

template <std::derived_from<Error> Kind>
class LateError final : public Kind, public Late {
 public:
  explicit LateError(const Kind& error) : Kind(error) {}
};

}  // namespace opsmith::detail
