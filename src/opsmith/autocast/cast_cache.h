// The casts of weights that one thread has made in its outermost region.
#pragma once

#include <opsmith/core/tensor.h>

#include <unordered_map>

namespace opsmith::detail {

/// A cast is used again only if neither the weight nor the cast can have been written since, and
/// only on the stream that made it.
class CastCache {
 public:
  struct Result {
    Tensor cast;
    bool was_cached;
  };

  /// `tensor` as `dtype`. Only the casts of weights are kept.
  Result cast(const Tensor& tensor, DType dtype);

  void clear();

 private:
  struct Entry {
    DType from;
    Dims sizes;
    Dims strides;
    std::vector<Dimname> names;
    const void* stream;
    Tensor cast;
    uint64_t cast_version;

    bool is_for(const Tensor& tensor, DType dtype) const;
    bool is_intact() const;
  };

  /// One version of one tensor, with the casts of its views by their first element.
  struct Weight {
    Tensor base;  // held, so that no other tensor can get its address
    uint64_t version;
    std::unordered_multimap<const void*, Entry> casts;
    uint64_t elements = 0;  // of the casts, and what stands for their entries

    bool is_current() const;
    bool is_alive() const;
  };

  const Tensor* find(const Tensor& tensor, DType dtype, const void* stream);
  void insert(const Tensor& tensor, uint64_t version, const void* stream, const Tensor& cast);
  void sweep_if_due(const Tensor& about_to_cast);

  std::unordered_map<const TensorImpl*, Weight> weights_;
  int64_t elements_since_sweep_ = 0;
};

}  // namespace opsmith::detail
