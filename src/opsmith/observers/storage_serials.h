// Telling storages apart without keeping them alive.
#pragma once

#include <opsmith/core/forks.h>
#include <opsmith/core/tensor.h>

#include <memory>
#include <unordered_map>

namespace opsmith::detail {

/// An address alone will not do, since a freed tensor's is given to the very next one. So a storage
/// is marked when it is numbered, and one without the mark is new whatever its address.
class StorageSerials {
 public:
  /// There is one mark, so all who number storages at one time share one table.
  static std::shared_ptr<StorageSerials> shared();

  /// The same for a tensor, its views and its aliases, and for no other tensor ever.
  uint64_t serial_of(const Tensor& tensor);

 private:
  BriefMutex<> mutex_;
  std::unordered_map<const Storage*, uint64_t> serials_;
  uint64_t last_serial_ = 0;
};

}  // namespace opsmith::detail
