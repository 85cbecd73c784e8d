// The way into and out of the inner loops: widening the factors, and finishing the sums.

#if defined(OPSMITH_KERNELS_CPU_GEMM_CONVERT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSMITH_KERNELS_CPU_GEMM_CONVERT_INL_H_
#undef OPSMITH_KERNELS_CPU_GEMM_CONVERT_INL_H_
#else
#define OPSMITH_KERNELS_CPU_GEMM_CONVERT_INL_H_
#endif

#include <opsmith/kernels/cpu/gemm/elements-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {

template <class Element>
HWY_NOINLINE void gather(Matrix<const Element> from, int64_t rows, int64_t columns,
                         Matrix<Sum<Element>> to) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      *to.at(row, column) = load_one(from.at(row, column));
    }
  }
}

/// Transposes a square of vectors. Each round rotates the bits of an element's index by one.
template <class D, size_t kSize>
HWY_INLINE void transpose([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D> (&square)[kSize]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (size_t rotated = 1; rotated < kSize; rotated *= 2) {
    hn::Vec<D> next[kSize];
#pragma GCC unroll 8
    for (size_t i = 0; i < kSize / 2; ++i) {
      next[i] = hn::ConcatEven(d, square[2 * i + 1], square[2 * i]);
      next[i + kSize / 2] = hn::ConcatOdd(d, square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kSize; ++i) {
      square[i] = next[i];
    }
  }
#endif
}

template <class Element>
HWY_NOINLINE void widen_dense_columns(const Element* data, int64_t column_stride, int64_t rows,
                                      int64_t columns, Sum<Element>* wide, int64_t wide_stride) {
  const Matrix<const Element> from{data, 1, column_stride};
  const Matrix<Sum<Element>> to{wide, wide_stride};
  // Larger squares save few shuffles, and leave wider edges.
  const hn::CappedTag<Sum<Element>, 8> d;
  constexpr int64_t kSize = hn::MaxLanes(d);
  const int64_t whole_rows = rows - rows % kSize;
  const int64_t whole_columns = columns - columns % kSize;
  for (int64_t column = 0; column < whole_columns; column += kSize) {
    for (int64_t row = 0; row < whole_rows; row += kSize) {
      hn::Vec<decltype(d)> square[kSize];
#pragma GCC unroll 8
      for (int64_t i = 0; i < kSize; ++i) {
        square[i] = load(d, from.at(row, column + i));
      }
      transpose(d, square);
#pragma GCC unroll 8
      for (int64_t i = 0; i < kSize; ++i) {
        hn::StoreU(square[i], d, to.at(row + i, column));
      }
    }
  }
  if (whole_rows < rows) {
    gather(from.from(whole_rows, 0), rows - whole_rows, columns, to.from(whole_rows, 0));
  }
  if (whole_columns < columns) {
    gather(from.from(0, whole_columns), whole_rows, columns - whole_columns,
           to.from(0, whole_columns));
  }
}

template <class Element>
HWY_NOINLINE void widen_dense_rows(const Element* from, int64_t from_stride, int64_t rows,
                                   int64_t columns, Sum<Element>* to, int64_t to_stride) {
  if (from_stride == columns && to_stride == columns) {
    columns *= rows;
    rows = 1;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector<Sum<Element>>(columns, [&](auto d, int64_t column) HWY_ATTR {
      hn::StoreU(load(d, from + row * from_stride + column), d, to + row * to_stride + column);
    });
  }
}

/// Copies a matrix of any strides to one with dense rows.
template <class Element>
HWY_INLINE void widen(Matrix<const Element> from, int64_t rows, int64_t columns, Sum<Element>* to,
                      int64_t to_stride) {
  if (from.column_stride == 1) {
    widen_dense_rows(from.data, from.row_stride, rows, columns, to, to_stride);
  } else if (from.row_stride == 1) {
    widen_dense_columns(from.data, from.column_stride, rows, columns, to, to_stride);
  } else {
    gather(from, rows, columns, {to, to_stride});
  }
}

/// Widens a piece of the right factor to rows of `width`, which the inner loops can read in whole
/// vectors. Stale values in the padding could be subnormal, and so slow.
template <class Element>
HWY_INLINE void widen_padded(Matrix<const Element> from, int64_t rows, int64_t columns,
                             Sum<Element>* to, int64_t width) {
  if (width != columns) __builtin_memset(to, 0, rows * width * sizeof(*to));
  widen(from, rows, columns, to, width);
}

template <class D, class Element>
HWY_INLINE hn::Vec<D> load_strided(D d, const Element* from, int64_t stride) {
  if (stride == 1) return load(d, from);
  if (stride == 0) return hn::Set(d, load_one(from));
  Sum<Element> lanes[hn::MaxLanes(d)];
  gather<Element>({from, 0, stride}, 1, hn::MaxLanes(d), {lanes, 0});
  return hn::LoadU(d, lanes);
}

/// A rectangle of the result.
struct Block {
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
};

/// Scales a block's sums, adds the addend and writes the result, which is rounded only here.
template <class Element>
HWY_NOINLINE void finish(const Gemm& product, const Block& block, const Sum<Element>* sums,
                         int64_t sums_stride) {
  using T = Sum<Element>;
  const MatrixLayout out = product.geometry.out();
  const MatrixLayout addend = product.geometry.addend();
  auto* const out_data = static_cast<Element*>(product.out);
  const auto* const addend_data = static_cast<const Element*>(product.addend);
  const T alpha = product.alpha.to<T>();
  const T beta = product.beta.to<T>();

  Block run = block;
  if (addend_data == nullptr && out.row_stride == run.columns && sums_stride == run.columns) {
    run.columns *= run.rows;
    run.rows = 1;
  }
  for (int64_t row = 0; row < run.rows; ++row) {
    const T* const from = sums + row * sums_stride;
    Element* const to = out_data + out.offset(run.row + row, run.column);
    for_each_vector<T>(run.columns, [&](auto d, int64_t column) HWY_ATTR {
      auto value = hn::Mul(hn::Set(d, alpha), hn::LoadU(d, from + column));
      if (addend_data != nullptr) {
        const Element* terms = addend_data + addend.offset(run.row + row, run.column + column);
        value = multiply_add(hn::Set(d, beta), load_strided(d, terms, addend.column_stride), value);
      }
      store(d, value, to + column);
    });
  }
}

}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail
HWY_AFTER_NAMESPACE();

#endif
