// Non-owning lists, for arguments.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace opsmith {

/// A read-only view of consecutive values. Unlike std::span it binds to a braced list, so it must
/// not outlive the call that it was made for.
template <class T>
class List {
 public:
  using value_type = T;

  constexpr List() = default;

  /// A template, so that `{0, 1}` is never read as a null pointer and a size.
  template <class Element>
    requires std::convertible_to<Element*, const T*>
  constexpr List(Element* data, size_t size) : data_(data), size_(size) {}

  constexpr List(const std::initializer_list<T>& values) : List(values.begin(), values.size()) {}

  template <size_t N>
  constexpr List(const T (&values)[N]) : data_(values), size_(N) {}

  template <class Container>
    requires requires(const Container& values) {
      { values.data() } -> std::convertible_to<const T*>;
      values.size();
    }
  constexpr List(const Container& values) : List(values.data(), values.size()) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& operator[](size_t index) const { return data_[index]; }
  constexpr const T& front() const { return data_[0]; }
  constexpr const T& back() const { return data_[size_ - 1]; }

  constexpr List first(size_t count) const { return List(data_, count); }
  constexpr List last(size_t count) const { return List(end() - count, count); }
  constexpr List drop_first(size_t count) const { return last(size_ - count); }
  constexpr List drop_last(size_t count) const { return first(size_ - count); }

  friend constexpr bool operator==(List left, List right) {
    if (left.size_ != right.size_) return false;
    for (size_t i = 0; i < left.size_; ++i) {
      if (!(left[i] == right[i])) return false;
    }
    return true;
  }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntList = List<int64_t>;
using FloatList = List<double>;

}  // namespace opsmith
