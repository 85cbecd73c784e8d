// The parameter types of ops. They make the natural spelling of a call pick the right overload.
#pragma once

#include <opsmith/core/tensor.h>

#include <optional>

namespace opsmith {

/// The schema's `bool`. Only a bool converts to it, so `var(x, 1)` cannot mean `var(x, true)`.
class Bool {
 public:
  template <std::same_as<bool> T>
  constexpr Bool(T value) : value_(value) {}
  constexpr operator bool() const { return value_; }

 private:
  bool value_;
};

inline std::string to_string(Bool value) { return detail::text_of<bool>(value); }

/// The schema's `str`. A literal 0 does not pass for a null string, so it can mean `padding = 0`.
class String : public std::string_view {
 public:
  template <class Text>
    requires(std::convertible_to<const Text&, std::string_view> && !std::is_null_pointer_v<Text>)
  constexpr String(const Text& text) : std::string_view(text) {}
};

/// The schema's `Tensor?`. It only refers to the tensor, and takes an undefined one as None.
class OptionalTensor {
 public:
  constexpr OptionalTensor() = default;
  constexpr OptionalTensor(std::nullopt_t /*none*/) {}
  OptionalTensor(const Tensor& tensor) : tensor_(tensor.defined() ? &tensor : nullptr) {}
  OptionalTensor(const std::optional<Tensor>& tensor)
      : tensor_(tensor && tensor->defined() ? &*tensor : nullptr) {}

  bool has_value() const { return tensor_ != nullptr; }
  explicit operator bool() const { return has_value(); }
  const Tensor& operator*() const { return *tensor_; }
  const Tensor* operator->() const { return tensor_; }

 private:
  const Tensor* tensor_ = nullptr;
};

/// The schema's `T[N]`: a list of any length, or one value that stands for N copies of itself.
template <class T, size_t N>
class RepeatedList {
 public:
  using value_type = T;

  RepeatedList() = default;
  RepeatedList(const std::initializer_list<T>& values) : list_(values) {}

  template <std::convertible_to<List<T>> Values>
  RepeatedList(const Values& values) : list_(values) {}

  template <std::convertible_to<T> One>
    requires(!std::same_as<One, bool> && !std::floating_point<One>)
  RepeatedList(const One& value) : repeated_(true) {
    for (T& copy : copies_) {
      copy = static_cast<T>(value);
    }
  }

  const T* data() const { return repeated_ ? copies_ : list_.data(); }
  size_t size() const { return repeated_ ? N : list_.size(); }

 private:
  List<T> list_;
  T copies_[N] = {};
  bool repeated_ = false;
};

/// The schema's `T[]?` and `T[N]?`. Unlike std::optional it binds to a braced list.
template <class Values>
class OptionalList {
 public:
  using Element = typename Values::value_type;

  OptionalList() = default;
  OptionalList(std::nullopt_t /*none*/) {}
  OptionalList(const std::initializer_list<Element>& values) : values_(Values(values)) {}

  template <std::convertible_to<Values> Given>
  OptionalList(const Given& values) : values_(Values(values)) {}

  template <std::convertible_to<Values> Given>
  OptionalList(const std::optional<Given>& values) {
    if (values) values_.emplace(*values);
  }

  /// The form in which shape rules and kernels get it.
  std::optional<List<Element>> view() const {
    if (!values_) return std::nullopt;
    return List<Element>(*values_);
  }

 private:
  std::optional<Values> values_;
};

}  // namespace opsmith
