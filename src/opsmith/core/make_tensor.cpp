#include <opsmith/core/backend.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/small_blocks.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

namespace opsmith {
namespace {

using detail::Storage;
using detail::TensorImpl;

/// Data up to this size shares the header's allocation.
constexpr size_t kMaxInlineBytes = 4096;
constexpr size_t kCacheLine = 64;

bool any_named(DimnameList names) {
  return std::ranges::any_of(names, [](Dimname name) { return name.is_named(); });
}

constexpr size_t impl_bytes(size_t rank, bool named) {
  if (rank > kMaxRank) detail::throw_rank_too_high(rank);
  return sizeof(TensorImpl) + rank * (2 * sizeof(int64_t) + (named ? sizeof(Dimname) : 0));
}

static_assert(sizeof(Storage) + impl_bytes(kMaxRank, true) + kCacheLine + kMaxInlineBytes <=
              detail::kMaxBlockUnits * detail::kBlockUnit);

/// The bytes from the lowest element to the end of the highest.
[[gnu::always_inline]] inline size_t span_bytes(IntList sizes, IntList strides, int64_t numel,
                                                DType dtype) {
  if (!strides.empty() && strides.size() != sizes.size()) {
    throw ValueError("the sizes ", sizes, " need as many strides, but got ", strides);
  }
  int64_t span = strides.empty() || numel == 0 ? numel : 1;
  bool overflow = false;
  for (size_t i = 0; numel != 0 && i < strides.size(); ++i) {
    int64_t reach = 0;
    if (sizes[i] == 1) continue;
    overflow |= strides[i] == INT64_MIN ||
                __builtin_mul_overflow(sizes[i] - 1, std::abs(strides[i]), &reach) ||
                __builtin_add_overflow(span, reach, &span);
  }
  if (overflow || __builtin_mul_overflow(span, element_size(dtype), &span)) {
    throw ValueError("a ", dtype, " tensor of sizes ", sizes, " overflows a 64-bit count of bytes");
  }
  return static_cast<size_t>(span);
}

/// Whether each element has an address, which is not null. The span is known to fit 64 bits.
bool has_addresses(const void* data, IntList sizes, IntList strides, size_t span, DType dtype) {
  size_t before = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    if (strides[i] < 0) before -= (sizes[i] - 1) * strides[i] * element_size(dtype);
  }
  const auto first = reinterpret_cast<uintptr_t>(data);
  return before < first && span <= UINTPTR_MAX - (first - before);
}

/// A stride that leads to no element may be anything. It is replaced if it has no magnitude in 64
/// bits, or if an empty tensor's would overflow in a view.
Dims tamed_strides(IntList sizes, IntList strides, int64_t numel) {
  Dims tamed = strides;
  int64_t span = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    int64_t reach = 0;
    if (strides[i] == INT64_MIN) tamed[i] = 0;
    if (numel == 0 && (__builtin_mul_overflow(sizes[i], std::abs(tamed[i]), &reach) ||
                       __builtin_add_overflow(span, reach, &span))) {
      return {};
    }
  }
  return tamed;
}

struct Header {
  IntList sizes;
  IntList strides;  // empty for contiguous
  DimnameList names;
  int64_t numel;
  DType dtype;
  Device device;
  uint32_t flags;
};

[[gnu::always_inline]] inline TensorImpl* construct_impl(void* place, uint8_t units,
                                                         const Header& header) noexcept {
  const size_t rank = header.sizes.size();
  auto* impl = new (place) TensorImpl{.dtype = header.dtype,
                                      .rank = static_cast<uint8_t>(rank),
                                      .device = header.device,
                                      .block_units = units,
                                      .numel = header.numel};
  int64_t* sizes = impl->sizes();
  int64_t* strides = impl->strides();
  bool contiguous = true;
  int64_t dense = 1;
#pragma GCC unroll 1
  for (size_t i = rank; i-- > 0;) {
    const int64_t size = header.sizes[i];
    const int64_t stride = header.strides.empty() ? dense : header.strides[i];
    sizes[i] = size;
    strides[i] = stride;
    contiguous &= size == 1 || stride == dense;
    dense *= std::max<int64_t>(size, 1);
  }
  uint32_t flags = header.flags;
  if (contiguous || header.numel == 0) flags |= detail::kContiguous;
  if (detail::is_boxed(header.device.backend())) flags |= detail::kBoxedBackend;
  if ((flags & detail::kNamed) != 0) std::ranges::copy(header.names, impl->names());
  impl->flags.store(static_cast<uint16_t>(flags), std::memory_order_relaxed);
  return impl;
}

/// A tensor that is no view: one allocation holds its Storage, its TensorImpl and `inline_bytes`.
[[gnu::always_inline]] inline Tensor make_root(const Header& header, size_t inline_bytes) {
  const bool named = (header.flags & detail::kNamed) != 0;
  const size_t header_bytes = sizeof(Storage) + impl_bytes(header.sizes.size(), named);
  const size_t padded_bytes = inline_bytes != 0 ? kCacheLine + inline_bytes : 0;
  const uint8_t units = detail::block_units(header_bytes + padded_bytes);
  auto* block = static_cast<char*>(detail::allocate_block(units));
  auto* storage = new (block) Storage{.device = header.device};
  TensorImpl* impl = construct_impl(storage + 1, units, header);
  impl->storage = storage;
  if (inline_bytes != 0) {
    char* data = block + header_bytes;
    data += -reinterpret_cast<uintptr_t>(data) % kCacheLine;
    impl->data = data;
    ASAN_POISON_MEMORY_REGION(data + inline_bytes,
                              block + units * detail::kBlockUnit - (data + inline_bytes));
  }
  return Tensor(impl);
}

uint32_t name_flag(DimnameList names) {
  return !names.empty() && any_named(names) ? detail::kNamed : 0;
}

/// True for the last holder, who needs no atomic write since nobody else can reach the count.
template <class Count>
bool drop_reference(std::atomic<Count>& references, std::type_identity_t<Count> weight = 1) {
  return references.load(std::memory_order_acquire) == weight ||
         references.fetch_sub(weight, std::memory_order_acq_rel) == weight;
}

/// The tensor whose header is in the storage's own allocation, and so lasts as long.
TensorImpl* first_tensor(Storage* storage) { return reinterpret_cast<TensorImpl*>(storage + 1); }

/// A header in an allocation of its own, for the first element of `source`.
TensorImpl* make_header_on(const Tensor& source, IntList sizes, IntList strides, DimnameList names,
                           uint32_t flags) {
  flags |=
      (source.impl().load_flags() & (detail::kReadOnly | detail::kMisaligned)) | name_flag(names);
  const Header header{sizes,          strides,         names, checked_numel(sizes),
                      source.dtype(), source.device(), flags};
  const uint8_t units =
      detail::block_units(impl_bytes(sizes.size(), (flags & detail::kNamed) != 0));
  TensorImpl* impl = construct_impl(detail::allocate_block(units), units, header);
  impl->data = source.impl().data;
  impl->storage = source.impl().storage;
  return impl;
}

[[gnu::noinline]] void free_with_memory(Storage* storage, uint8_t units) noexcept {
  if (storage->allocator != nullptr) {
    storage->allocator->deallocate(storage->memory, storage->bytes, storage->device);
  } else {
    storage->release(storage->memory);
  }
  detail::free_block(storage, units);
}

[[gnu::always_inline]] inline void release_storage(Storage* storage) noexcept {
  if (!drop_reference(storage->references)) return;
  const uint8_t units = first_tensor(storage)->block_units;
  if (storage->allocator != nullptr || storage->release != nullptr) {
    return free_with_memory(storage, units);
  }
  detail::free_block(storage, units);
}

/// Frees a view, an alias, or a tensor with a history.
[[gnu::noinline]] void free_unusual(TensorImpl* impl) noexcept {
  while (true) {
    delete impl->history;
    TensorImpl* base = impl->base;
    Storage* storage = impl->storage;
    if (impl != first_tensor(storage)) detail::free_block(impl, impl->block_units);
    if (base == nullptr) return release_storage(storage);
    if (!drop_reference(base->references, detail::kViewReference)) return;
    impl = base;
  }
}

}  // namespace

Tensor allocate(IntList sizes, DType dtype, Device device, IntList strides, DimnameList names) {
  const int64_t numel = checked_numel(sizes);
  const size_t bytes = span_bytes(sizes, strides, numel, dtype);
  const Header header{sizes, strides, names, numel, dtype, device, name_flag(names)};
  if (device.is_cpu() && bytes <= kMaxInlineBytes) return make_root(header, bytes);
  if (device.is_meta()) return make_root(header, 0);

  Allocator& allocator = detail::allocator_of(device.backend());
  Tensor result = make_root(header, 0);
  if (bytes == 0) {
    allocator.check_device(device);
    return result;
  }
  void* memory = allocator.allocate(bytes, device);
  if (memory == nullptr) {
    throw MemoryError("cannot allocate ", bytes, " bytes on ", device, " for ", dtype, sizes);
  }
  Storage& storage = *result.impl().storage;
  storage.memory = result.impl().data = memory;
  storage.bytes = bytes;
  storage.allocator = &allocator;
  return result;
}

Tensor make_view(const Tensor& source, IntList sizes, IntList strides, int64_t offset,
                 DimnameList names) {
  const uint32_t given = source.impl().load_flags();
  const uint32_t flags = (given & detail::kWeight) |
                         ((given & detail::kAutogradFlags) != 0 ? detail::kViewsHistory : 0);
  Tensor result(make_header_on(source, sizes, strides, names, flags));
  TensorImpl& view = result.impl();
  if (view.data != nullptr && view.numel != 0) {
    view.data = static_cast<char*>(view.data) + offset * element_size(view.dtype);
  }
  TensorImpl& parent = source.impl();
  view.base = parent.base != nullptr && (given & detail::kLeaf) == 0 ? parent.base : &parent;
  view.base->references.fetch_add(detail::kViewReference, std::memory_order_relaxed);
  if ((given & detail::kRequiresGrad) != 0) parent.history->extend_to_view(source, result, offset);
  return result;
}

Tensor detail::make_alias(const Tensor& source) {
  TensorImpl* alias = make_header_on(source, source.sizes(), source.strides(), source.names(), 0);
  alias->storage->references.fetch_add(1, std::memory_order_relaxed);
  return Tensor(alias);
}

bool detail::is_sole_owner(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  for (const TensorImpl* base = impl.base; base != nullptr; base = base->base) {
    if (base->references != kViewReference) return false;
  }
  return impl.references == 1 && impl.storage->references == 1 &&
         impl.storage->outside_writers == 0;
}

Tensor from_blob(void* data, IntList sizes, DType dtype, const BlobOptions& options) {
  const int64_t numel = checked_numel(sizes);
  const size_t span = span_bytes(sizes, options.strides, numel, dtype);
  if (data == nullptr && numel != 0) {
    throw ValueError("from_blob: data is null, but the sizes are ", sizes);
  }
  if (numel != 0 && !has_addresses(data, sizes, options.strides, span, dtype)) {
    throw ValueError("from_blob: the sizes ", sizes, " and strides ", options.strides,
                     " lead from data out of the address space");
  }
  if (options.device.is_meta()) throw ValueError("from_blob: a tensor on meta has no data");
  if (!options.device.is_cpu()) {
    detail::allocator_of(options.device.backend()).check_device(options.device);
  }
  uint32_t flags = options.read_only ? detail::kReadOnly : 0;
  if (numel != 0 && reinterpret_cast<uintptr_t>(data) % element_size(dtype) != 0) {
    if (!options.device.is_cpu()) {
      throw ValueError("from_blob: data on ", options.device, " must be aligned for ", dtype);
    }
    flags |= detail::kMisaligned;
  }

  const Dims strides = tamed_strides(sizes, options.strides, numel);
  Tensor result = make_root({sizes, strides, {}, numel, dtype, options.device, flags}, 0);
  result.impl().data = data;
  Storage& storage = *result.impl().storage;
  storage.outside_writers.store(1, std::memory_order_relaxed);
  storage.memory = options.context;
  storage.release = options.release;
  return result;
}

Tensor detail::copy_of_values(const void* values, size_t count, DType dtype, IntList sizes) {
  const int64_t numel = checked_numel(sizes);
  if (static_cast<size_t>(numel) != count) {
    throw ValueError("tensor: the sizes ", sizes, " need ", numel, " values, but got ", count);
  }
  Tensor result = allocate(sizes, dtype);
  if (count != 0) std::memcpy(result.impl().data, values, count * element_size(dtype));
  return result;
}

Tensor detail::allocate_contiguous(IntList sizes, int64_t numel, DType dtype) {
  const auto bytes = static_cast<size_t>(numel * element_size(dtype));
  if (bytes > kMaxInlineBytes) return allocate(sizes, dtype);
  return make_root({sizes, {}, {}, numel, dtype, kCpu, 0}, bytes);
}

// The rarer cases are tail calls, so that freeing a small tensor needs no stack frame.
void detail::release(TensorImpl* impl) noexcept {
  if (!drop_reference(impl->references)) return;
  Storage* storage = impl->storage;
  if (impl != first_tensor(storage) || impl->history != nullptr) return free_unusual(impl);
  release_storage(storage);
}

}  // namespace opsmith
