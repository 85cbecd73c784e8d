// Which nodes of a picture a tensor's elements came from.
#pragma once

#include <opsmith/observers/storage_serials.h>

namespace opsmith::detail {

/// Follows views and writes by storage and geometry, and holds no tensor.
class DataFlow {
 public:
  struct Sources {
    std::optional<size_t> maker;  // or the last node to write all of it; none for a stranger
    std::vector<size_t> writers;  // who may have changed it since, through other views
  };

  Sources sources_of(const Tensor& tensor);

  /// `node` stands for a tensor that was made before any other node.
  void note_input(const Tensor& tensor, size_t node);
  /// `node` gave this new tensor or view.
  void note_made(const Tensor& tensor, size_t node);
  void note_written(const Tensor& tensor, size_t node);

 private:
  /// What a node did to the elements of one tensor.
  struct Deed {
    Deed(const Tensor& tensor, size_t node, uint64_t time);

    bool is_laid_out_like(const Deed& other) const;
    bool is_on_same_tensor(const Deed& other) const;
    bool is_on_same_elements(const Deed& other) const;
    bool spans(const Deed& other) const { return begin <= other.begin && other.end <= end; }

    const TensorImpl* header;  // only compared; on meta nothing else tells like views apart
    const void* data;
    Dims sizes;
    Dims strides;
    uintptr_t begin = 0;  // of the addresses that it reaches, which on meta are all
    uintptr_t end = 0;
    size_t node;
    uint64_t time;
  };

  struct History {
    std::vector<Deed> makings;
    std::vector<Deed> writes;
  };

  History& history_of(const Tensor& tensor) { return histories_[serials_->serial_of(tensor)]; }

  std::shared_ptr<StorageSerials> serials_ = StorageSerials::shared();
  std::unordered_map<uint64_t, History> histories_;
  uint64_t time_ = 0;
};

}  // namespace opsmith::detail
