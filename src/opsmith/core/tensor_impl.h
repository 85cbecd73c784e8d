// What a Tensor points to. Inline code reads these, so their layout is part of the ABI.
#pragma once

#include <opsmith/core/device.h>
#include <opsmith/core/dimname.h>
#include <opsmith/core/dtype.h>

#include <atomic>

namespace opsmith {

class Allocator;
class Tensor;

namespace detail {

/// What the end of an export adds to a version. The taker may not have written at all, so the low
/// half counts the writes that are certain.
inline constexpr uint64_t kPossibleWrite = uint64_t{1} << 32;

/// The memory that a tensor and its views share. It heads the allocation that holds the first
/// tensor's TensorImpl and, for a small tensor, the data too.
struct Storage {
  /// The first tensor, and its aliases. Views hold their base instead.
  std::atomic<uint32_t> references = 1;
  /// Holders who can write without raising `version`: DLPack takers, or the memory's own owner.
  std::atomic<uint32_t> outside_writers = 0;
  /// Raised by every write through an op or mutable_data.
  std::atomic<uint64_t> version = 0;

  void* memory = nullptr;  // what to give back: the allocator's block, or `release`'s context
  size_t bytes = 0;
  Allocator* allocator = nullptr;
  void (*release)(void* context) = nullptr;
  Device device;
};

enum TensorFlag : uint16_t {
  kUndefined = 1 << 0,
  kRequiresGrad = 1 << 1,
  kMisaligned = 1 << 2,    // the data is not aligned to its element size
  kBoxedBackend = 1 << 3,  // the back end's kernels take boxed arguments
  kWeight = 1 << 4,
  kNamed = 1 << 5,
  kReadOnly = 1 << 6,
  kContiguous = 1 << 7,
  kLeaf = 1 << 8,          // gradients stop here
  kViewsHistory = 1 << 9,  // a view of a tensor that requires grad, even if it does not itself
};

inline constexpr uint32_t kAutogradFlags = kRequiresGrad | kViewsHistory;

/// An argument with any of these takes its call through the layers.
inline constexpr uint32_t kLayerFlags = kUndefined | kAutogradFlags | kMisaligned | kBoxedBackend;

/// Where a tensor's gradient goes. It is autograd/ that says what that means.
class History {
 public:
  virtual ~History() = default;

  /// Called for each view of `source`, whose history this is.
  virtual void extend_to_view(const Tensor& source, const Tensor& view, int64_t offset) const = 0;
};

/// What a view adds to the references of its base, so that it can be told whether there are views.
inline constexpr uint64_t kViewReference = uint64_t{1} << 32;

/// Followed in memory by `rank` sizes, `rank` strides and, with kNamed, `rank` names. The geometry
/// never changes, so threads share tensors without locks.
struct TensorImpl {
  std::atomic<uint64_t> references = 1;
  std::atomic<uint16_t> flags = 0;
  DType dtype = DType::Float32;
  uint8_t rank = 0;
  Device device;
  uint8_t block_units = 0;  // the size of the allocation that holds this
  void* data = nullptr;     // the element at index 0; null on meta
  int64_t numel = 0;
  Storage* storage = nullptr;
  /// Of a view: the nearest tensor that is a leaf or no view, kept alive.
  TensorImpl* base = nullptr;
  History* history = nullptr;  // owned

  uint32_t load_flags() const { return flags.load(std::memory_order_relaxed); }
  int64_t* sizes() { return reinterpret_cast<int64_t*>(this + 1); }
  int64_t* strides() { return sizes() + rank; }
  Dimname* names() { return reinterpret_cast<Dimname*>(strides() + rank); }
};

/// What default and moved-from tensors point to, so that no accessor tests for null.
extern OPSMITH_API constinit TensorImpl undefined_tensor;

/// Drops one reference.
OPSMITH_API void release(TensorImpl* impl) noexcept;

}  // namespace detail
}  // namespace opsmith
