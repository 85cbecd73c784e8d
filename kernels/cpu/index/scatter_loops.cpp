#include <opsmith/kernels/cpu/index/scatter_loops.h>
#include <opsmith/kernels/cpu/support/selected.h>

namespace opsmith::cpu {
namespace {

/// The rows of a strip lie too far apart for the processor to foresee them.
constexpr int64_t kRowsAhead = 3;

[[gnu::always_inline]] inline void prefetch_rows(const Source& index, const Source& terms,
                                                 int64_t row, int64_t columns) {
  prefetch_run(index.at(row, 0), columns);
  prefetch_run(terms.at(row, 0), columns);
}

template <ScatterFold kFold, class Total, class Term>
struct Loops {
  static constexpr Total kIdentity = identity_of<Total>(kFold);

  static void fold(Total& total, Term term) { total = fold_in<kFold, Total>(total, term); }

  /// Loading a batch before any of it is stored lets the loads run ahead. Returns how many terms it
  /// took, and stops before a batch with a bad index.
  static int64_t scatter_batches(Total* totals, uint64_t length, const int64_t* places,
                                 const Term* terms, int64_t count) {
    constexpr int64_t kBatch = 8;
    int64_t first = 0;
    for (; first + kBatch <= count; first += kBatch) {
      uint64_t batch_places[kBatch];
      Term batch_terms[kBatch];
      for (int64_t i = 0; i < kBatch; ++i) {
        batch_places[i] = places[first + i];
        batch_terms[i] = terms[first + i];
        if (batch_places[i] >= length) [[unlikely]]
          return first;
      }
      for (int64_t i = 0; i < kBatch; ++i) {
        fold(totals[batch_places[i]], batch_terms[i]);
      }
    }
    return first;
  }

  static bool scatter(Target totals, int64_t step, uint64_t length, Source index, Source terms,
                      TileShape shape) {
    const bool is_packed =
        totals.stride == 0 && step == 1 && index.stride == 1 && terms.stride == 1;
    const bool is_strip = totals.row_stride == 0 && index.row_stride > shape.columns;
    for (int64_t row = 0; row < shape.rows; ++row) {
      if (is_strip) prefetch_rows(index, terms, row + kRowsAhead, shape.columns);
      Total* to = static_cast<Total*>(totals.data) + row * totals.row_stride;
      const int64_t* places = static_cast<const int64_t*>(index.data) + row * index.row_stride;
      const Term* from = static_cast<const Term*>(terms.data) + row * terms.row_stride;
      int64_t i = is_packed ? scatter_batches(to, length, places, from, shape.columns) : 0;
      for (; i < shape.columns; ++i) {
        const int64_t place = places[i * index.stride];
        if (static_cast<uint64_t>(place) >= length) [[unlikely]]
          return false;
        fold(to[i * totals.stride + place * step], from[i * terms.stride]);
      }
    }
    return true;
  }

  /// A total takes this many terms for each time that it is loaded and stored.
  template <int64_t kRows>
  static void fold_group(Total* __restrict totals, const void* const* rows, int64_t columns) {
    for (int64_t i = 0; i < columns; ++i) {
      Total total = totals[i];
      for (int64_t row = 0; row < kRows; ++row) {
        fold(total, static_cast<const Term*>(rows[row])[i]);
      }
      totals[i] = total;
    }
  }

  static void fold_rows(void* totals, const void* const* rows, int64_t count, int64_t columns) {
    constexpr int64_t kGroup = 4;
    int64_t row = 0;
    for (; std::floating_point<Total> && row + kGroup <= count; row += kGroup) {
      fold_group<kGroup>(static_cast<Total*>(totals), rows + row, columns);
    }
    for (; row < count; ++row) {
      fold_group<1>(static_cast<Total*>(totals), rows + row, columns);
    }
  }

  static FoldLoops table() {
    return {dtype_of<Total>, dtype_of<Term>, &kIdentity, scatter, fold_rows};
  }
};

template <class Word>
FoldLoops moving_as(DType dtype) {
  return {dtype, dtype, nullptr, Loops<ScatterFold::Assign, Word, Word>::scatter, nullptr};
}

FoldLoops moving_loops(DType dtype) {
  switch (element_size(dtype)) {
    case 1:
      return moving_as<uint8_t>(dtype);
    case 2:
      return moving_as<uint16_t>(dtype);
    case 4:
      return moving_as<uint32_t>(dtype);
    default:
      return moving_as<uint64_t>(dtype);
  }
}

/// `FloatTotal` is the total of floats of up to 32 bits.
template <ScatterFold kFold, class FloatTotal>
FoldLoops computing_loops(DType dtype) {
  if (!is_floating(dtype)) return Loops<kFold, int64_t, int64_t>::table();
  if (dtype != DType::Float64) return Loops<kFold, FloatTotal, float>::table();
  only_for<DType::Float64>();
  return Loops<kFold, double, double>::table();
}

template <class T>
void divide(T* sums, const int64_t* counts, int64_t stride, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    const int64_t count = counts[i * stride];
    sums[i] = mean_of(sums[i], count > 1 ? count : 1);
  }
}

}  // namespace

FoldLoops FoldLoops::of(ScatterFold fold, DType dtype) {
  switch (fold) {
    case ScatterFold::Assign:
      return moving_loops(dtype);
    case ScatterFold::Product:
      return computing_loops<ScatterFold::Product, double>(dtype);
    case ScatterFold::Max:
      return computing_loops<ScatterFold::Max, float>(dtype);
    case ScatterFold::Min:
      return computing_loops<ScatterFold::Min, float>(dtype);
    default:
      return computing_loops<ScatterFold::Sum, double>(dtype);
  }
}

void divide_sums(const Target& sums, const int64_t* counts, int64_t stride, int64_t size) {
  if (sums.dtype == DType::Int64) {
    return divide(static_cast<int64_t*>(sums.data), counts, stride, size);
  }
  divide(static_cast<double*>(sums.data), counts, stride, size);
}

}  // namespace opsmith::cpu
