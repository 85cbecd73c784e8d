// Attention, for a block of queries at a time, so that the scores stay few and in the cache.
#include <opsmith/core/parallel.h>
#include <opsmith/core/random.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/gemm/gemm.h>
#include <opsmith/kernels/cpu/normalize/softmax_loops.h>
#include <opsmith/kernels/cpu/support/matrix_batch.h>
#include <opsmith/kernels/cpu/support/scratch.h>
#include <opsmith/kernels/cpu/support/zigzag.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace opsmith::cpu {
namespace {

// A block reads all the keys and values, so it needs some queries however many scores that makes.
constexpr int64_t kScoresPerBlock = 1 << 17;
constexpr int64_t kMinBlockQueries = 32;
constexpr int64_t kMaxBlockQueries = 128;

constexpr int64_t kWordsPerRandomBlock = std::size(RandomBlock{}.words);

int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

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

/// A "head" is any index of the broadcast batch.
struct Attention {
  Target out;
  MatrixBatch queries;
  SharedHeads keys;
  SharedHeads values;
  std::optional<MatrixBatch> mask;
  bool is_causal;
  double scale;
  double dropout_p;
  RandomStream stream = {};

  int64_t block_queries() const {
    const int64_t fitting = kScoresPerBlock / keys.rows();
    return std::min(queries.rows(), std::clamp(fitting, kMinBlockQueries, kMaxBlockQueries));
  }

  /// Each query has random blocks of its own, so threads cannot change what it drops.
  int64_t random_blocks_per_query() const { return divide_up(keys.rows(), kWordsPerRandomBlock); }
};

/// Gives matrices in type T: in place if they have it, and else in a copy that lasts until another
/// matrix is asked for.
template <class T>
class Widener {
 public:
  Source widened(const Source& matrix, int64_t rows, int64_t columns) {
    if (matrix.dtype == dtype_of<T>) return matrix;
    const bool resizes = !copy_.defined() || copy_.size(0) != rows;
    if (resizes) copy_ = allocate({rows, columns}, dtype_of<T>);
    if (resizes || copied_ != matrix.data) {
      convert({copy_.mutable_data(), dtype_of<T>, 1, columns}, matrix, columns, rows);
      copied_ = matrix.data;
    }
    return {copy_.data(), dtype_of<T>, 1, columns};
  }

 private:
  const void* copied_ = nullptr;
  Tensor copy_;
};

/// What one thread needs to work through blocks of queries, computing in type T.
template <class T>
class BlockAttention {
 public:
  explicit BlockAttention(const Attention& attention)
      : attention_(attention),
        scores_(checked_numel({attention.block_queries(), attention.keys.rows()})),
        mask_row_(attention.mask ? attention.keys.rows() : 0),
        wide_out_(widens() ? attention.block_queries() * attention.values.columns() : 0) {}

  void run(int64_t head, int64_t first_query) {
    const int64_t queries =
        std::min(attention_.block_queries(), attention_.queries.rows() - first_query);
    const int64_t all_keys = attention_.keys.rows();
    const int64_t keys =
        attention_.is_causal ? std::min(all_keys, first_query + queries) : all_keys;
    const Block block{head, first_query, queries, keys};

    score(block);
    bool sees_nothing[kMaxBlockQueries];
    for (int64_t row = 0; row < queries; ++row) {
      T* const scores = scores_.data() + row * keys;
      mask(block, first_query + row, scores);
      sees_nothing[row] = std::all_of(scores, scores + keys, [](T s) { return s == kMasked; });
    }
    softmax_rows({scores_.data(), scores_.data(), dtype_of<T>, dtype_of<T>}, keys, 0, queries);
    for (int64_t row = 0; row < queries; ++row) {
      T* const weights = scores_.data() + row * keys;
      if (sees_nothing[row]) std::fill_n(weights, keys, T{0});
      if (attention_.dropout_p > 0) drop(block, first_query + row, weights);
    }
    mix_values(block);
  }

 private:
  static constexpr T kMasked = -std::numeric_limits<T>::infinity();

  struct Block {
    int64_t head;
    int64_t first_query;
    int64_t queries;
    int64_t keys;  // no query of the block sees a later one
  };

  bool widens() const { return attention_.out.dtype != dtype_of<T>; }

  void score(const Block& block) {
    const int64_t width = attention_.queries.columns();
    const Source queries = queries_.widened(attention_.queries[block.head].at(block.first_query, 0),
                                            block.queries, width);
    const Source keys = keys_.widened(attention_.keys[block.head], attention_.keys.rows(), width);
    gemm({.geometry = {{block.queries, block.keys, block.keys, 1},
                       {block.queries, width, queries.row_stride, queries.stride},
                       {width, block.keys, keys.stride, keys.row_stride}},
          .dtype = dtype_of<T>,
          .out = scores_.data(),
          .left = queries.data,
          .right = keys.data,
          .alpha = attention_.scale});
  }

  void mask(const Block& block, int64_t query, T* scores) {
    if (attention_.is_causal) {
      std::fill(scores + std::min(query + 1, block.keys), scores + block.keys, kMasked);
    }
    if (!attention_.mask) return;

    const Source mask = (*attention_.mask)[block.head].at(query, 0);
    T* const row = mask_row_.data();
    convert({row, dtype_of<T>}, mask, block.keys);
    if (mask.dtype == DType::Bool) {
      std::transform(scores, scores + block.keys, row, scores,
                     [](T score, T is_seen) { return is_seen != 0 ? score : kMasked; });
    } else {
      std::transform(scores, scores + block.keys, row, scores, std::plus<T>());
    }
  }

  void drop(const Block& block, int64_t query, T* weights) const {
    const double p = attention_.dropout_p;
    const auto threshold = static_cast<uint64_t>(p * 0x1p32);
    const T factors[] = {0, static_cast<T>(p < 1 ? 1 / (1 - p) : 0)};
    const auto row = static_cast<uint64_t>(block.head * attention_.queries.rows() + query);
    uint64_t counter = row * attention_.random_blocks_per_query();
    for (int64_t key = 0; key < block.keys; key += kWordsPerRandomBlock) {
      const RandomBlock random = attention_.stream.block(counter++);
      for (int64_t i = 0; i < std::min(kWordsPerRandomBlock, block.keys - key); ++i) {
        weights[key + i] *= factors[random.words[i] >= threshold];
      }
    }
  }

  void mix_values(const Block& block) {
    const int64_t width = attention_.values.columns();
    const Source values =
        values_.widened(attention_.values[block.head], attention_.values.rows(), width);
    const Target out =
        attention_.out.at(block.head * attention_.queries.rows() + block.first_query, 0);
    gemm({.geometry = {{block.queries, width, width, 1},
                       {block.queries, block.keys, block.keys, 1},
                       {block.keys, width, values.row_stride, values.stride}},
          .dtype = dtype_of<T>,
          .out = widens() ? wide_out_.data() : out.data,
          .left = scores_.data(),
          .right = values.data});
    if (widens()) store_run(wide_out_.data(), out.data, out.dtype, 1, block.queries * width);
  }

  const Attention& attention_;
  Widener<T> queries_;
  Widener<T> keys_;
  Widener<T> values_;
  Scratch<T> scores_;
  Scratch<T> mask_row_;
  Scratch<T> wide_out_;
};

template <class T>
void attend(const Attention& attention, int64_t heads) {
  const int64_t queries = attention.block_queries();
  const int64_t blocks = divide_up(attention.queries.rows(), queries);

  // A block's two products cost about as much as one over both widths.
  const int64_t keys = attention.keys.rows();
  const int64_t width = attention.queries.columns() + attention.values.columns();
  const GemmGeometry cost({queries, keys, keys, 1}, {queries, width}, {width, keys});

  parallel_for(heads * blocks, batch_grain(cost, heads * blocks), [&](int64_t begin, int64_t end) {
    BlockAttention<T> worker(attention);
    for (int64_t task = begin; task < end; ++task) {
      worker.run(task / blocks, zigzag(task % blocks, blocks) * queries);
    }
  });
}

}  // namespace

void attention(const Tensor& out, const Tensor& query, const Tensor& key, const Tensor& value,
               OptionalTensor attn_mask, double dropout_p, bool is_causal,
               std::optional<double> scale, bool enable_gqa) {
  if (key.size(-2) == 0) return fill(out, 0);

  const IntList batch_sizes = out.sizes().drop_last(2);
  const int64_t heads = checked_numel(batch_sizes);
  Attention problem{
      .out = {out.mutable_data(), out.dtype(), 1, out.size(-1)},
      .queries = {query, batch_sizes},
      .keys = {key, batch_sizes, enable_gqa},
      .values = {value, batch_sizes, enable_gqa},
      .mask = attn_mask ? std::optional(MatrixBatch(*attn_mask, batch_sizes)) : std::nullopt,
      .is_causal = is_causal,
      .scale = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1)))),
      .dropout_p = dropout_p,
  };
  if (dropout_p > 0) {
    problem.stream = reserve_random_blocks(
        checked_numel({heads, query.size(-2), problem.random_blocks_per_query()}));
  }
  if (out.dtype() == DType::Float64) return attend<double>(problem, heads);
  attend<float>(problem, heads);
}

}  // namespace opsmith::cpu
