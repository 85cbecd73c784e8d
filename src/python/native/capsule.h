// The capsules in which Python's DLPack protocol hands an array over.
#pragma once

#include <opsmith/core/dlpack.h>

#include "bindings.h"

namespace opsmith::python {

/// A taker renames the capsule, to say that the deleter is now its own to call.
template <class Managed>
struct CapsuleNames {
  static constexpr bool kVersioned = std::same_as<Managed, DLManagedTensorVersioned>;
  static constexpr const char* kFresh = kVersioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* kUsed = kVersioned ? "used_dltensor_versioned" : "used_dltensor";
};

/// What the capsule holds, or null if it is no capsule of that name.
template <class Content>
Content* peek(nb::handle capsule, const char* name = CapsuleNames<Content>::kFresh) {
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  return static_cast<Content*>(PyCapsule_GetPointer(capsule.ptr(), name));
}

}  // namespace opsmith::python
