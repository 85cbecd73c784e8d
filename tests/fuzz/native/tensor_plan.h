// A tensor as a description, from which its twins on cpu and on meta are made.
#pragma once

#include <opsmith/core/tensor.h>

namespace opsmith::fuzz {

enum class Layout : uint8_t { Packed, ChannelsLast, Permuted, Gaps, Reversed, Broadcast, Tangled };
enum class Filling : uint8_t { Small, Fractions, Zeros, Ones, Size, Extremes, Noise };

struct TensorPlan {
  std::vector<int64_t> sizes;
  DType dtype = DType::Float32;
  Layout layout = Layout::Packed;
  Filling filling = Filling::Small;
  uint64_t seed = 0;  // for the details of the layout and the filling
  /// A stride that leads to no element may be anything.
  bool has_wild_strides = false;
  bool is_misaligned = false;
  bool is_read_only = false;
  bool is_named = false;
  bool is_undefined = false;
  bool is_always_meta = false;
  /// It lies over the memory of an earlier tensor, if one has room.
  bool is_alias = false;
  bool requires_grad = false;
};

/// The name of a named tensor's dimension.
Dimname name_of_dim(size_t dim);

std::string to_string(const TensorPlan& plan);

/// Makes the tensors of one call. Each has a block of just its size, so that a sanitizer sees any
/// access beyond it.
class TensorMaker {
 public:
  explicit TensorMaker(Device device) : device_(device) {}

  Device device() const { return device_; }

  /// Throws an Error if no tensor can have these sizes.
  Tensor make(const TensorPlan& plan);

  /// Whether all memory is as it was made, apart from the blocks that hold one of `written`.
  bool is_intact(TensorList written = {}) const;

 private:
  struct Block {
    std::vector<char> bytes;
    std::vector<char> original;
  };

  char* find_room(const TensorPlan& plan, size_t bytes);

  Device device_;
  std::vector<Block> blocks_;
};

}  // namespace opsmith::fuzz
