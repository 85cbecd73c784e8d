// The table of C functions through which a library trades arrays without running Python.
#pragma once

#include "capsule.h"

namespace opsmith::python {

/// The head of DLPack 1.3's DLPackExchangeAPI, which older headers lack. Each function returns 0,
/// or sets Python's error.
struct ExchangeTable {
  DLPackVersion version;
  const void* older_table;
  const void* allocate;
  int (*export_without_sync)(void* array, DLManagedTensorVersioned** managed);
  int (*import_without_sync)(DLManagedTensorVersioned* managed, void** array);
  const void* view_without_sync;
  int (*current_stream)(DLDeviceType type, int32_t index, void** stream);
};

/// The table in a type's `__dlpack_c_exchange_api__`, or null if it has none that we can read.
inline const ExchangeTable* find_exchange_table(nb::handle capsule) {
  const auto* table = peek<ExchangeTable>(capsule, "dlpack_exchange_api");
  return table != nullptr && table->version.major == kDLPackVersion.major ? table : nullptr;
}

}  // namespace opsmith::python
