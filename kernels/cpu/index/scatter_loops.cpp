#include <opsmith/kernels/cpu/index/scatter_loops.h>
#include <opsmith/kernels/cpu/support/selected.h>

namespace opsmith::cpu {
namespace {

template <Fold kFold, class Total, class Term>
struct Loops {
  static constexpr Total kIdentity = identity_of<Total>(kFold);

  static void fold(Total& total, Term term) { total = fold_in<kFold, Total>(total, term); }

  static void scatter(Target totals, int64_t step, Source index, Source terms, TileShape shape) {
    const bool is_packed =
        totals.stride == 0 && step == 1 && index.stride == 1 && terms.stride == 1;
    for (int64_t row = 0; row < shape.rows; ++row) {
      Total* to = static_cast<Total*>(totals.data) + row * totals.row_stride;
      const int64_t* places = static_cast<const int64_t*>(index.data) + row * index.row_stride;
      const Term* from = static_cast<const Term*>(terms.data) + row * terms.row_stride;
      if (is_packed) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < shape.columns; ++i) {
          fold(to[places[i]], from[i]);
        }
      } else {
        for (int64_t i = 0; i < shape.columns; ++i) {
          fold(to[i * totals.stride + places[i * index.stride] * step], from[i * terms.stride]);
        }
      }
    }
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
    FoldLoops loops{dtype_of<Total>, dtype_of<Term>, &kIdentity, scatter, nullptr};
    if constexpr (kFold != Fold::Assign) loops.fold_rows = fold_rows;
    return loops;
  }
};

FoldLoops moving_loops(DType dtype) {
  switch (element_size(dtype)) {
    case 1:
      return Loops<Fold::Assign, uint8_t, uint8_t>::table();
    case 2:
      return Loops<Fold::Assign, int16_t, int16_t>::table();
    case 4:
      return Loops<Fold::Assign, int32_t, int32_t>::table();
    default:
      return Loops<Fold::Assign, int64_t, int64_t>::table();
  }
}

/// `FloatTotal` is the total of floats of up to 32 bits.
template <Fold kFold, class FloatTotal>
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

FoldLoops FoldLoops::of(Fold fold, DType dtype) {
  switch (fold) {
    case Fold::Assign:
      return moving_loops(dtype);
    case Fold::Product:
      return computing_loops<Fold::Product, double>(dtype);
    case Fold::Max:
      return computing_loops<Fold::Max, float>(dtype);
    case Fold::Min:
      return computing_loops<Fold::Min, float>(dtype);
    default:
      return computing_loops<Fold::Sum, double>(dtype);
  }
}

void divide_sums(const Target& sums, const int64_t* counts, int64_t stride, int64_t size) {
  if (sums.dtype == DType::Int64) {
    return divide(static_cast<int64_t*>(sums.data), counts, stride, size);
  }
  divide(static_cast<double*>(sums.data), counts, stride, size);
}

}  // namespace opsmith::cpu
