#include <opsmith/core/make_tensor.h>
#include <opsmith/core/tensor.h>

#include <algorithm>
#include <cstring>

namespace opsmith {
namespace {

void check_defined(const Tensor& tensor) {
  if (!tensor.defined()) throw ValueError("the tensor is undefined");
}

}  // namespace

constinit detail::TensorImpl detail::undefined_tensor{.flags = kUndefined, .device = kCpu};

Tensor Tensor::base() const {
  if (!is_view()) return {};
  impl_->base->references.fetch_add(1, std::memory_order_relaxed);
  return Tensor(impl_->base);
}

uint64_t Tensor::version() const {
  check_defined(*this);
  return impl_->storage->version.load(std::memory_order_relaxed);
}

Scalar Tensor::item() const {
  check_defined(*this);
  if (numel() != 1) {
    throw ValueError("item: the tensor must have one element, but has sizes ", sizes());
  }
  if (!device().is_cpu() && !device().is_meta()) return to(kCpu).item();
  return visit_dtype(dtype(), [&](auto tag) {
    using T = typename decltype(tag)::type;
    std::conditional_t<std::same_as<T, bool>, uint8_t, T> value;  // any nonzero byte is true
    std::memcpy(&value, data(), sizeof value);
    return Scalar(static_cast<T>(value));
  });
}

Tensor Tensor::rename(DimnameList names) const {
  check_defined(*this);
  if (!names.empty() && names.size() != sizes().size()) {
    throw ValueError("rename: a ", dim(), "-d tensor needs ", dim(), " names, but got ", names);
  }
  for (const Dimname name : names) {
    if (name.is_named() && std::count(names.begin(), names.end(), name) > 1) {
      throw ValueError("rename: ", name, " is repeated in ", names);
    }
  }
  return make_view(*this, sizes(), strides(), 0, names);
}

int64_t Tensor::position(Dimname name) const {
  const DimnameList all = names();
  const Dimname* found = std::find(all.begin(), all.end(), name);
  if (!name.is_named() || found == all.end()) {
    throw ValueError("no dimension is named ", name, "; the tensor's names are ", all);
  }
  return found - all.begin();
}

const Tensor& Tensor::mark_weight() const {
  check_defined(*this);
  impl_->flags.fetch_or(detail::kWeight, std::memory_order_relaxed);
  return *this;
}

bool Tensor::is_weight() const {
  return has(detail::kWeight) || (is_view() && (impl_->base->flags & detail::kWeight) != 0);
}

void Tensor::throw_wrong_dtype(DType wanted) const {
  check_defined(*this);
  throw TypeError("cannot access the data of a ", dtype(), " tensor as ", wanted);
}

void Tensor::check_has_data() const {
  check_defined(*this);
  if (device().is_meta()) throw ValueError("a tensor on meta has no data");
}

void Tensor::copy_to_host(void* destination, DType dtype) const {
  check_has_data();
  from_blob(destination, sizes(), dtype).copy_(*this);
}

std::string describe(const Tensor& tensor) {
  if (!tensor.defined()) return "an undefined tensor";
  const std::string text = detail::concat(tensor.dtype(), tensor.sizes());
  return tensor.device().is_cpu() ? text : detail::concat(text, " on ", tensor.device());
}

}  // namespace opsmith
