// The arguments of one call of attention, and what both ways of computing it share.
#pragma once

#include <opsmith/core/random_stream.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/support/matrix_batch.h>

#include <optional>

namespace opsmith::cpu {

/// Keys or values, each matrix of which may serve a group of neighbouring query heads.
class SharedHeads {
 public:
  SharedHeads(const Tensor& tensor, IntList batch_sizes, bool is_grouped)
      : group_(is_grouped ? batch_sizes.back() / tensor.size(-3) : 1),
        matrices_(tensor, with_fewer_heads(batch_sizes)) {}

  int64_t rows() const { return matrices_.rows(); }
  int64_t columns() const { return matrices_.columns(); }
  Source operator[](int64_t head) const { return matrices_[head / group_]; }

 private:
  Dims with_fewer_heads(Dims batch_sizes) const {
    if (group_ > 1) batch_sizes.back() /= group_;
    return batch_sizes;
  }

  int64_t group_;
  MatrixBatch matrices_;
};

/// Each query has random blocks of its own, so how the work is cut cannot change what it drops.
class Dropout {
 public:
  Dropout(double probability, int64_t all_queries, int64_t keys)
      : probability_(probability), blocks_per_query_(divide_up(keys, kKeysPerBlock)) {
    if (is_on()) stream_ = reserve_random_blocks(checked_numel({all_queries, blocks_per_query_}));
  }

  bool is_on() const { return probability_ > 0; }

  /// Drops or scales the weights that a query gives to `count` keys. `query` counts through all
  /// heads, and `first_key` is a multiple of 4.
  template <class T>
  void apply(int64_t query, int64_t first_key, int64_t count, T* weights, int64_t stride) const {
    const auto threshold = static_cast<uint64_t>(probability_ * 0x1p32);
    const T factors[] = {0, static_cast<T>(probability_ < 1 ? 1 / (1 - probability_) : 0)};
    auto counter = static_cast<uint64_t>(query * blocks_per_query_ + first_key / kKeysPerBlock);
    for (int64_t key = 0; key < count; key += kKeysPerBlock) {
      const RandomBlock random = stream_.block(counter++);
      for (int64_t i = 0; i < std::min(kKeysPerBlock, count - key); ++i) {
        weights[(key + i) * stride] *= factors[random.words[i] >= threshold];
      }
    }
  }

 private:
  static constexpr int64_t kKeysPerBlock = std::size(RandomBlock{}.words);

  double probability_;
  int64_t blocks_per_query_;
  RandomStream stream_{};
};

/// A "head" is any index of the broadcast batch. There is at least one key.
struct Attention {
  int64_t heads;
  Target out;  // a row for each query of each head
  MatrixBatch queries;
  SharedHeads keys;
  SharedHeads values;
  std::optional<MatrixBatch> mask;
  bool is_causal;
  double scale;
  Dropout dropout;

  /// The multiply-adds that one query takes, at the most.
  int64_t query_cost() const { return keys.rows() * (keys.columns() + values.columns()); }
};

// Both go through the keys in blocks, and rescale their totals whenever a larger score turns up. So
// their workspace does not grow with the sequences. T is what they compute in.

/// Vectors run along the queries of a block.
template <class T>
void attend_in_blocks(const Attention& attention);

/// For too few queries to fill a vector. Vectors run along the features of one query.
template <class T>
void attend_singly(const Attention& attention);

}  // namespace opsmith::cpu
