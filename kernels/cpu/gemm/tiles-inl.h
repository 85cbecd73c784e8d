// The inner loops: tiles of sums that stay in registers while a row of each factor goes by.

#if defined(OPSMITH_KERNELS_CPU_GEMM_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_GEMM_TILES_INL_H_
#undef OPSMITH_KERNELS_CPU_GEMM_TILES_INL_H_
#else
#define OPSMITH_KERNELS_CPU_GEMM_TILES_INL_H_
#endif

#include <opsmith/kernels/cpu/gemm/elements-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {

/// The sums, one row of the right factor and a broadcast fill the registers.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = kRegisters / 8;

/// Works through the upcoming memory a few lines at a time. All at once, the requests would wait
/// for one another, and hold up the arithmetic.
class Fetcher {
 public:
  /// How many words a tile advances between two calls of `fetch`.
  static constexpr int64_t kWords = 32;

  HWY_INLINE Fetcher(const PanelProduct& product, int64_t tile_columns) : rest_(product.upcoming) {
    if (rest_.runs == 0) return;
    const int64_t tiles =
        HWY_MAX(product.rows / kTileRows, 1) * HWY_MAX(product.columns / tile_columns, 1);
    const int64_t calls = tiles * product.left.runs * HWY_MAX(product.depth / kWords, 1);
    lines_per_call_ = HWY_MIN(rest_.runs * (rest_.run_size / kLine + 1) / calls + 1, kMostLines);
    start_run();
  }

  HWY_INLINE void fetch() {
    for (int64_t i = 0; i < lines_per_call_; ++i) {
      __builtin_prefetch(reinterpret_cast<const void*>(line_), 0, 2);  // NOLINT(*-int-to-ptr)
      line_ += kLine;
      if (line_ < run_end_) continue;
      if (--rest_.runs == 0) {
        lines_per_call_ = 0;
      } else {
        rest_.data += rest_.run_stride;
        start_run();
      }
    }
  }

 private:
  static constexpr int64_t kLine = 64;
  static constexpr int64_t kMostLines = 32;

  HWY_INLINE void start_run() {
    const auto start = reinterpret_cast<uintptr_t>(rest_.data);
    line_ = start - start % kLine;
    run_end_ = start + rest_.run_size;
  }

  Upcoming rest_;
  int64_t lines_per_call_ = 0;
  uintptr_t line_ = 0;
  uintptr_t run_end_ = 0;
};

template <class Lanes, int64_t kRows, int64_t kVectors, class D>
HWY_INLINE void store_result(D d, hn::Vec<D> (&tile)[kRows * kVectors], const DirectResult result,
                             int64_t row, int64_t column) {
  using Result = typename Lanes::Result;
  constexpr int64_t kStep = hn::MaxLanes(D());
  if (result.bias != nullptr) {
#pragma GCC unroll 8
    for (int64_t r = 0; r < kRows; ++r) {
      const Result* const bias =
          static_cast<const Result*>(result.bias) + (row + r) * result.bias_row_stride;
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v) {
        auto& sum = tile[r * kVectors + v];
        sum = hn::Add(sum, result.bias_has_dense_rows ? load(d, bias + column + v * kStep)
                                                      : broadcast(d, bias));
      }
    }
  }
  Result* const corner = static_cast<Result*>(result.data) + row * result.row_stride + column;
#pragma GCC unroll 32
  for (int64_t i = 0; i < kRows * kVectors; ++i) {
    Lanes::store_result(d, tile[i],
                        corner + i / kVectors * result.row_stride + i % kVectors * kStep);
  }
}

/// The rows of a wide result are too far apart for the processor to foresee.
template <class Lanes, int64_t kRows, int64_t kVectors, class D>
HWY_INLINE void prefetch_result(D /*d*/, const DirectResult& result, int64_t row, int64_t column) {
  const auto* const corner =
      static_cast<const typename Lanes::Result*>(result.data) + row * result.row_stride + column;
#pragma GCC unroll 32
  for (int64_t i = 0; i < kRows * kVectors; ++i) {
    __builtin_prefetch(corner + i / kVectors * result.row_stride + i % kVectors * hn::MaxLanes(D()),
                       1, 2);
  }
}

template <class Lanes, int64_t kRows, int64_t kVectors, class D>
HWY_INLINE void multiply_tile(D d, const PanelProduct& product, int64_t row, int64_t column,
                              Fetcher& fetcher) {
  using T = typename Lanes::T;
  constexpr int64_t kStep = hn::MaxLanes(D());
  const LeftRows& left = product.left;
  const char* rows[kRows];
#pragma GCC unroll 8
  for (int64_t r = 0; r < kRows; ++r) {
    rows[r] = left.row(row + r);
  }
  hn::Vec<D> tile[kRows * kVectors];
#pragma GCC unroll 32
  for (auto& sum : tile) {
    sum = hn::Zero(d);
  }

  if (product.result.data != nullptr) {
    prefetch_result<Lanes, kRows, kVectors>(d, product.result, row, column);
  }

  const auto* const right = static_cast<const typename Lanes::Element*>(product.right);
  const int64_t right_stride = product.right_stride * Lanes::kElementsPerLane;
  const int64_t word_stride = left.word_stride;
  int64_t right_offset = column * Lanes::kElementsPerLane;
  for (int64_t run = 0; run < left.runs; ++run) {
    int64_t offset = left.run(run);
    for (int64_t rest = product.depth; rest > 0; rest -= Fetcher::kWords) {
      fetcher.fetch();
      int64_t words = HWY_MIN(rest, Fetcher::kWords);
      do {
        hn::Vec<D> right_row[kVectors];
#pragma GCC unroll 4
        for (int64_t v = 0; v < kVectors; ++v) {
          right_row[v] =
              Lanes::load_lanes(d, right + right_offset + v * kStep * Lanes::kElementsPerLane);
        }
#pragma GCC unroll 8
        for (int64_t r = 0; r < kRows; ++r) {
          T word;
          memcpy(&word, rows[r] + offset, sizeof word);
          const auto factor = hn::Set(d, word);
#pragma GCC unroll 4
          for (int64_t v = 0; v < kVectors; ++v) {
            auto& sum = tile[r * kVectors + v];
            sum = Lanes::accumulate(d, factor, right_row[v], sum);
          }
        }
        offset += word_stride;
        right_offset += right_stride;
      } while (--words > 0);
    }
  }

  const int64_t sums_stride = product.sums_stride;
  T* const sums = static_cast<T*>(product.sums) + row * sums_stride + column;
  const auto place = [&](int64_t i) HWY_ATTR {
    return sums + i / kVectors * sums_stride + i % kVectors * kStep;
  };
  if (product.accumulates) {
#pragma GCC unroll 32
    for (int64_t i = 0; i < kRows * kVectors; ++i) {
      tile[i] = hn::Add(hn::LoadU(d, place(i)), tile[i]);
    }
  }
  if (product.result.data != nullptr) {
    return store_result<Lanes, kRows, kVectors>(d, tile, product.result, row, column);
  }
#pragma GCC unroll 32
  for (int64_t i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(tile[i], d, place(i));
  }
}

/// Takes as many whole tiles as there are from `column` on, and returns where they end.
template <class Lanes, int64_t kRows, int64_t kVectors, class D>
HWY_NOINLINE int64_t multiply_tiles(D d, const PanelProduct& product, int64_t row, int64_t column,
                                    Fetcher& fetcher) {
  constexpr int64_t kWidth = kVectors * hn::MaxLanes(D());
  do {
    multiply_tile<Lanes, kRows, kVectors>(d, product, row, column, fetcher);
    column += kWidth;
  } while (column + kWidth <= product.columns);
  return column;
}

template <class Lanes, int64_t kRows>
HWY_INLINE void multiply_rows(const PanelProduct& product, int64_t row, Fetcher& fetcher) {
  using T = typename Lanes::T;
  const hn::ScalableTag<T> d;
  int64_t column = 0;
  const auto fits = [&](int64_t vectors)
                        HWY_ATTR { return column + vectors * kLanes<T> <= product.columns; };
  if constexpr (kTileVectors == 4) {
    if (fits(4)) column = multiply_tiles<Lanes, kRows, 4>(d, product, row, column, fetcher);
  }
  if (fits(2)) column = multiply_tiles<Lanes, kRows, 2>(d, product, row, column, fetcher);
  if constexpr (2 * kLanes<T> > kColumnMultiple) {
    if (fits(1)) column = multiply_tiles<Lanes, kRows, 1>(d, product, row, column, fetcher);
  }
  if constexpr (kLanes<T> > kColumnMultiple) {
    if (column < product.columns) {
      multiply_tiles<Lanes, kRows, 1>(hn::Half<decltype(d)>(), product, row, column, fetcher);
    }
  }
}

/// Adds the residual to rows [begin, end) of a direct result and applies the ReLU, while they are
/// still in the L1 cache. It also fetches the next tile's residual, which arrives during the
/// arithmetic. Doing this in each kind of tile would take much more code.
inline HWY_NOINLINE void complete_rows(const PanelProduct& product, int64_t begin, int64_t end) {
  const hn::CappedTag<float, kColumnMultiple> d;
  const DirectResult result = product.result;
  const int64_t columns = product.columns;
  for (int64_t row = begin; row < end; ++row) {
    float* const out = static_cast<float*>(result.data) + row * result.row_stride;
    const int64_t start = row * result.residual_row_stride;
    const int64_t ahead =
        row + kTileRows < product.rows ? kTileRows * result.residual_row_stride : 0;
    for (int64_t column = 0; column < columns; column += hn::MaxLanes(d)) {
      auto value = hn::LoadU(d, out + column);
      if (result.residual != nullptr) {
        __builtin_prefetch(result.residual + start + ahead + column);
        value = hn::Add(value, hn::LoadU(d, result.residual + start + column));
      }
      if (result.rectifies) value = hn::IfThenZeroElse(hn::Le(value, hn::Zero(d)), value);
      hn::StoreU(value, d, out + column);
    }
  }
}

template <class Lanes>
HWY_NOINLINE void multiply_in_tiles(const PanelProduct& product) {
  Fetcher fetcher(product, kTileVectors * kLanes<typename Lanes::T>);
  int64_t row = 0;
  const auto advance = [&](int64_t rows) HWY_ATTR {
    if constexpr (std::is_same_v<typename Lanes::Element, float>) {
      if (product.result.residual != nullptr || product.result.rectifies) {
        complete_rows(product, row, row + rows);
      }
    }
    row += rows;
  };
  if constexpr (std::is_same_v<typename Lanes::Element, float> &&
                kLanes<float> >= kColumnMultiple) {
    // With one vector for each row, it takes eight to hide the latency of a multiply-add.
    for (; product.columns == kColumnMultiple && row + 8 <= product.rows; advance(8)) {
      multiply_tiles<Lanes, 8, 1>(hn::CappedTag<float, kColumnMultiple>(), product, row, 0,
                                  fetcher);
    }
  }
  while (row < product.rows) {
    // Short tiles wait for the right factor, so eight rows are better as four and four.
    const int64_t rest = product.rows - row;
    if (rest >= kTileRows && rest != 7 && rest != 8) {
      multiply_rows<Lanes, kTileRows>(product, row, fetcher);
      advance(kTileRows);
    } else if (rest >= 4) {
      multiply_rows<Lanes, 4>(product, row, fetcher);
      advance(4);
    } else if (rest == 3) {
      multiply_rows<Lanes, 3>(product, row, fetcher);
      advance(3);
    } else {
      multiply_rows<Lanes, 1>(product, row, fetcher);
      advance(1);
    }
  }
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
