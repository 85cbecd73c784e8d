#include <opsmith/core/lifetime.h>
#include <opsmith/observers/storage_serials.h>

namespace opsmith::detail {
namespace {

/// The mark is the top bit of the flags of a storage's first tensor. Nothing else reads or copies
/// it, and making a tensor clears it at no cost.
constexpr uint16_t kNumbered = 1 << 15;

/// That tensor's header follows the storage in one allocation, and so lasts as long.
TensorImpl& first_tensor(Storage* storage) { return *reinterpret_cast<TensorImpl*>(storage + 1); }

}  // namespace

std::shared_ptr<StorageSerials> StorageSerials::shared() {
  static constinit BriefMutex<> mutex;
  auto& in_use = process_wide<std::weak_ptr<StorageSerials>>();
  const std::lock_guard lock(mutex);
  std::shared_ptr<StorageSerials> table = in_use.lock();
  if (table == nullptr) in_use = table = std::make_shared<StorageSerials>();
  return table;
}

uint64_t StorageSerials::serial_of(const Tensor& tensor) {
  Storage* storage = tensor.impl().storage;
  const std::lock_guard lock(mutex_);
  uint64_t& serial = serials_[storage];
  const bool was_numbered = (first_tensor(storage).flags.fetch_or(kNumbered) & kNumbered) != 0;
  if (!was_numbered || serial == 0) serial = ++last_serial_;
  return serial;
}

}  // namespace opsmith::detail
