// Sizes and strides, and the arithmetic on them.
#pragma once

#include <opsmith/core/error.h>
#include <opsmith/core/list.h>

namespace opsmith {

inline constexpr size_t kMaxRank = 16;

namespace detail {
[[noreturn]] OPSMITH_API void throw_rank_too_high(size_t rank);
[[noreturn]] OPSMITH_API void throw_dim_out_of_range(const char* argument, int64_t dim,
                                                     int64_t rank);
}  // namespace detail

/// Up to kMaxRank sizes or strides, held without allocating.
class Dims {
 public:
  using value_type = int64_t;

  Dims() {}  // NOLINT(modernize-use-equals-default): `Dims{}` must not clear 16 words
  Dims(std::initializer_list<int64_t> values) { append(values); }
  Dims(IntList values) { append(values); }
  Dims(const Dims& other) { append(other); }
  ~Dims() = default;

  Dims& operator=(const Dims& other) {
    if (this != &other) {
      size_ = 0;
      append(other);
    }
    return *this;
  }

  static Dims filled(size_t count, int64_t value) {
    Dims dims;
    for (size_t i = 0; i < count; ++i) {
      dims.push_back(value);
    }
    return dims;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const int64_t* data() const { return values_; }
  int64_t* begin() { return values_; }
  int64_t* end() { return values_ + size_; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }
  int64_t& operator[](size_t index) { return values_[index]; }
  int64_t operator[](size_t index) const { return values_[index]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }

  void push_back(int64_t value) {
    if (size_ == kMaxRank) detail::throw_rank_too_high(size_ + 1);
    values_[size_++] = value;
  }

  void append(IntList values) {
    if (size_ + values.size() > kMaxRank) detail::throw_rank_too_high(size_ + values.size());
    for (const int64_t value : values) {
      push_back(value);
    }
  }

  void insert(size_t index, int64_t value) {
    push_back(value);
    for (size_t i = size_ - 1; i > index; --i) {
      values_[i] = values_[i - 1];
    }
    values_[index] = value;
  }

  void erase(size_t index) {
    --size_;
    for (size_t i = index; i < size_; ++i) {
      values_[i] = values_[i + 1];
    }
  }

  friend bool operator==(const Dims& left, const Dims& right) {
    return IntList(left) == IntList(right);
  }
  friend bool operator==(const Dims& left, IntList right) { return IntList(left) == right; }

 private:
  size_t size_ = 0;
  int64_t values_[kMaxRank];
};

/// `dim` counted from the front. As in PyTorch, a 0-d tensor accepts 0 and -1.
inline int64_t wrap_dim(int64_t dim, int64_t rank, const char* argument = "dim") {
  const int64_t count = rank > 0 ? rank : 1;
  if (dim < -count || dim >= count) detail::throw_dim_out_of_range(argument, dim, rank);
  return dim < 0 ? dim + count : dim;
}

enum class MemoryFormat : uint8_t { Contiguous, ChannelsLast };

OPSMITH_API std::string to_string(MemoryFormat format);

/// The product of `sizes`. Throws if one is negative or if the others' product overflows.
OPSMITH_API int64_t checked_numel(IntList sizes);

/// Strides, in elements, that pack `sizes` in the given format.
OPSMITH_API Dims dense_strides(IntList sizes, MemoryFormat format = MemoryFormat::Contiguous);

/// Strides that pack `sizes` with its dimensions in the same memory order as `strides` has them.
/// Where several lists are given, the first that tells two dimensions apart decides; a stride of 0
/// tells nothing.
OPSMITH_API Dims dense_strides_like(IntList sizes, List<Dims> strides);

/// Whether the strides equal dense_strides wherever a stride matters.
OPSMITH_API bool is_dense(IntList sizes, IntList strides, MemoryFormat format);

}  // namespace opsmith
