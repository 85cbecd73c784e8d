// A strided tensor.
#pragma once

#include <opsmith/core/dims.h>
#include <opsmith/core/scalar.h>
#include <opsmith/core/tensor_impl.h>

#include <iosfwd>
#include <utility>
#include <vector>

namespace opsmith {

/// A counted handle: copies share the data, and a `const Tensor&` can be written through.
class OPSMITH_API Tensor {
 public:
  /// An undefined tensor. Passing one to an op is an error.
  Tensor() = default;
  Tensor(const Tensor& other) noexcept : impl_(other.impl_) {
    if (defined()) impl_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Tensor(Tensor&& other) noexcept : impl_(std::exchange(other.impl_, &detail::undefined_tensor)) {}
  // Not one that takes a value: within a template, Clang 16 never destroys that of `tensor = {}`.
  Tensor& operator=(const Tensor& other) noexcept { return *this = Tensor(other); }
  Tensor& operator=(Tensor&& other) noexcept {
    Tensor taken(std::move(other));
    std::swap(impl_, taken.impl_);
    return *this;
  }
  ~Tensor() {
    if (defined()) detail::release(impl_);
  }

  bool defined() const { return impl_ != &detail::undefined_tensor; }
  DType dtype() const { return impl_->dtype; }
  Device device() const { return impl_->device; }
  int64_t dim() const { return impl_->rank; }
  int64_t numel() const { return impl_->numel; }
  IntList sizes() const { return {impl_->sizes(), impl_->rank}; }
  /// In elements. A stride may be zero or negative.
  IntList strides() const { return {impl_->strides(), impl_->rank}; }
  /// `dim` may count from the end. A 0-d tensor answers as one of sizes [1].
  int64_t size(int64_t dim) const { return at(sizes(), dim); }
  int64_t stride(int64_t dim) const { return at(strides(), dim); }

  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const {
    if (format == MemoryFormat::Contiguous) return has(detail::kContiguous);
    return is_dense(sizes(), strides(), format);
  }
  bool is_read_only() const { return has(detail::kReadOnly); }
  bool is_view() const { return impl_->base != nullptr; }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }
  /// The tensor that this one is a view of, or an undefined one.
  Tensor base() const;
  /// Rises with every write to the storage that opsmith can see.
  uint64_t version() const;

  /// The element at index 0. Throws if `T` is not the dtype, or on meta. `void` fits any dtype.
  template <class T = void>
  const T* data() const {
    if constexpr (!std::is_void_v<T>) {
      if (dtype() != dtype_of<T>) throw_wrong_dtype(dtype_of<T>);
    }
    if (impl_->data == nullptr) check_has_data();
    return static_cast<const T*>(impl_->data);
  }

  /// The same, for writing. It counts as a write, so ask again for each round of writes: a cached
  /// cast of a weight cannot see those made through a pointer that was kept.
  template <class T = void>
  T* mutable_data() const {
    if (is_read_only()) throw ValueError("cannot write to a read-only tensor");
    auto* pointer = const_cast<T*>(data<T>());
    impl_->storage->version.fetch_add(1, std::memory_order_relaxed);
    return pointer;
  }

  /// The value of a tensor with one element.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }

  /// The values in row-major order, cast to `T`.
  template <class T>
  std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {
      const auto bytes = to(DType::Bool).to_vector<uint8_t>();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(numel());
      copy_to_host(values.data(), dtype_of<T>);
      return values;
    }
  }

  /// The ops `to` and `copy_`. The runtime casts and copies through these, and names no other op.
  Tensor to(DType dtype) const;
  Tensor to(Device device) const;
  const Tensor& copy_(const Tensor& source) const;

  bool has_names() const { return has(detail::kNamed); }
  /// One for each dimension, or none at all if no dimension has a name.
  DimnameList names() const { return {impl_->names(), has_names() ? impl_->rank : size_t{0}}; }
  /// A view with these names, one for each dimension. An empty list removes the names.
  Tensor rename(DimnameList names) const;
  /// The index of the dimension with this name.
  int64_t position(Dimname name) const;

  /// Lets an autocast region cache its casts of this tensor and of its views.
  const Tensor& mark_weight() const;
  bool is_weight() const;

  /// Makes this a leaf, for which `backward` gathers a gradient. See docs/gradients.md.
  const Tensor& requires_grad_(bool requires_grad = true) const;
  bool requires_grad() const { return has(detail::kRequiresGrad); }
  /// False for a result of tensors that require grad.
  bool is_leaf() const { return !requires_grad() || has(detail::kLeaf); }
  /// The sum of a leaf's gradients so far, or an undefined tensor.
  Tensor grad() const;
  /// An undefined tensor clears it.
  void set_grad(const Tensor& grad) const;
  /// Adds to the `grad` of each leaf that this came from. A tensor with several elements needs its
  /// own `gradient`. What the ops saved is freed, unless `retain_graph` is set.
  void backward(const Tensor& gradient, bool retain_graph = false) const;
  void backward() const { backward(Tensor()); }
  /// The same elements, without a copy, as a tensor that does not require grad.
  Tensor detach() const;

  /// For the runtime and generated code.
  explicit Tensor(detail::TensorImpl* adopted) : impl_(adopted) {}
  detail::TensorImpl& impl() const { return *impl_; }

 private:
  bool has(detail::TensorFlag flag) const { return (impl_->load_flags() & flag) != 0; }
  static int64_t at(IntList values, int64_t dim) {
    const int64_t index = wrap_dim(dim, static_cast<int64_t>(values.size()));
    return values.empty() ? 1 : values[index];
  }
  [[noreturn]] void throw_wrong_dtype(DType wanted) const;
  void check_has_data() const;
  void copy_to_host(void* destination, DType dtype) const;

  detail::TensorImpl* impl_ = &detail::undefined_tensor;
};

using TensorList = List<Tensor>;

/// The dtype, sizes and device, as in "float32[2, 3] on meta".
OPSMITH_API std::string describe(const Tensor& tensor);

/// The values, with the middle of a large tensor left out.
OPSMITH_API std::string to_string(const Tensor& tensor);
OPSMITH_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace opsmith
