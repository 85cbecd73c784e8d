#include <opsmith/autocast/cast_cache.h>
#include <opsmith/core/device_runtime.h>
#include <opsmith/dispatch/call.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

/// Looking at one weight in a sweep takes about as long as casting this many elements.
constexpr int64_t kElementsPerVisit = 64;

/// What a miss costs before its first element, in the same unit.
constexpr int64_t kElementsPerMiss = 1024;

/// A loop may take ever new views of a weight, such as its first n rows. So its casts hold at most
/// so many times its elements, and so many more, of which an entry itself counts as some.
constexpr uint64_t kCopiesPerWeight = 8;
constexpr uint64_t kSpareElements = 1 << 16;
constexpr uint64_t kElementsPerEntry = 256;

bool has_outside_writers(const Tensor& tensor) {
  return tensor.impl().storage->outside_writers.load(std::memory_order_acquire) != 0;
}

bool is_parameter(const Tensor& tensor) { return tensor.requires_grad() && tensor.is_leaf(); }

/// Whether a cast of the tensor would get a history.
bool is_recorded(const Tensor& tensor) { return grad_enabled && tensor.requires_grad(); }

/// The tensor under which the casts of `tensor` are kept.
Tensor owner_of(const Tensor& tensor) {
  return tensor.is_view() && !is_parameter(tensor) ? tensor.base() : tensor;
}

bool is_cacheable(const Tensor& tensor) {
  if (has_outside_writers(tensor)) return false;
  // Each view has a history of its own, which another one's cast would go around.
  if (is_recorded(tensor)) return tensor.is_leaf();
  return tensor.is_weight() || is_parameter(owner_of(tensor));
}

}  // namespace

bool CastCache::Entry::is_for(const Tensor& tensor, DType dtype) const {
  return cast.dtype() == dtype && cast.requires_grad() == is_recorded(tensor) &&
         from == tensor.dtype() && sizes == tensor.sizes() && strides == tensor.strides() &&
         DimnameList(names) == tensor.names();
}

bool CastCache::Entry::is_intact() const {
  return !has_outside_writers(cast) && cast.version() == cast_version;
}

bool CastCache::Weight::is_current() const {
  return !has_outside_writers(base) && base.version() == version;
}

bool CastCache::Weight::is_alive() const {
  return base.impl().references.load(std::memory_order_relaxed) > 1;  // views count on their base
}

CastCache::Result CastCache::cast(const Tensor& tensor, DType dtype) {
  if (!is_cacheable(tensor)) return {tensor.to(dtype), false};
  StreamId stream;
  if (DeviceRuntime* runtime = find_runtime(tensor.device().backend())) {
    stream = runtime->current_stream(tensor.device());
    // A graph must cast at each replay, and its casts have no values before the first.
    if (runtime->is_capturing(stream)) return {tensor.to(dtype), false};
  }
  if (const Tensor* found = find(tensor, dtype, stream.handle)) return {*found, true};

  sweep_if_due(tensor);
  const uint64_t version = tensor.version();  // first, so that a write during the cast spoils it
  Tensor made = tensor.to(dtype);
  insert(tensor, version, stream.handle, made);
  return {std::move(made), false};
}

void CastCache::clear() {
  if (!weights_.empty()) weights_.clear();
  elements_since_sweep_ = 0;
}

const Tensor* CastCache::find(const Tensor& tensor, DType dtype, const void* stream) {
  const auto weight = weights_.find(&owner_of(tensor).impl());
  if (weight == weights_.end()) return nullptr;
  if (!weight->second.is_current()) {
    weights_.erase(weight);
    return nullptr;
  }
  auto& casts = weight->second.casts;
  const auto [first, last] = casts.equal_range(tensor.impl().data);
  const auto found = std::find_if(first, last, [&](const auto& item) {
    return item.second.stream == stream && item.second.is_for(tensor, dtype);
  });
  if (found == last) return nullptr;
  if (found->second.is_intact()) return &found->second.cast;
  casts.erase(found);
  return nullptr;
}

void CastCache::insert(const Tensor& tensor, uint64_t version, const void* stream,
                       const Tensor& cast) {
  const Tensor owner = owner_of(tensor);
  Weight& weight = weights_[&owner.impl()];
  const uint64_t elements = static_cast<uint64_t>(cast.numel()) + kElementsPerEntry;
  const uint64_t room = kCopiesPerWeight * static_cast<uint64_t>(owner.numel()) + kSpareElements;
  if (!weight.base.defined() || weight.version != version || weight.elements + elements > room) {
    weight = {owner, version, {}};
  }
  weight.elements += elements;
  const DimnameList names = tensor.names();
  weight.casts.emplace(tensor.impl().data, Entry{.from = tensor.dtype(),
                                                 .sizes = tensor.sizes(),
                                                 .strides = tensor.strides(),
                                                 .names = {names.begin(), names.end()},
                                                 .stream = stream,
                                                 .cast = cast,
                                                 .cast_version = cast.version()});
}

/// Sweeps only as often as the casts themselves pay for, so that many small weights stay linear.
void CastCache::sweep_if_due(const Tensor& about_to_cast) {
  const int64_t cost = static_cast<int64_t>(weights_.size()) * kElementsPerVisit;
  elements_since_sweep_ += std::min(about_to_cast.numel(), cost) + kElementsPerMiss;
  if (elements_since_sweep_ < cost) return;
  elements_since_sweep_ = 0;
  std::erase_if(weights_, [](const auto& item) {
    return !item.second.is_alive() || !item.second.is_current();
  });
}

}  // namespace opsmith::detail
