#include <opsmith/kernels/cpu/gemm/epilogue.h>
#include <opsmith/kernels/cpu/gemm/panels.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/gemm/epilogue.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/gemm/elements-inl.h>
#include <opsmith/kernels/cpu/simd/math/erf-inl.h>
#include <opsmith/kernels/cpu/simd/math/exp-inl.h>
#include <opsmith/kernels/cpu/simd/math/hyperbolic-inl.h>

#include <algorithm>
#include <numbers>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail {
namespace {

/// The formulas are those of the ops of the same names, and a test holds them together.
template <class D, class V>
HWY_NOINLINE void activate_smoothly(D d, Activation activation, V* values, int64_t count) {
  const auto constant = [&](double value)
                            HWY_ATTR { return hn::Set(d, static_cast<hn::TFromD<D>>(value)); };
  const auto apply = [&](const auto& formula) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) {
      values[i] = formula(values[i]);
    }
  };
  if (activation == Activation::Tanh) return apply([&](V x) HWY_ATTR { return math::tanh(d, x); });
  if (activation == Activation::Gelu) {
    return apply([&](V x) HWY_ATTR {
      const V tail = math::erfc(d, hn::Mul(x, constant(-std::numbers::sqrt2 / 2)));
      return hn::Mul(x, hn::Mul(constant(0.5), tail));
    });
  }
  apply([&](V x) HWY_ATTR {
    V argument = x;
    if (activation == Activation::GeluTanh) {
      const V cubic = hn::MulAdd(constant(0.044715), hn::Mul(hn::Mul(x, x), x), x);
      argument = hn::Mul(constant(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi), cubic);
    }
    const V gate = math::sigmoid(d, argument);
    return activation == Activation::Sigmoid ? gate : hn::Mul(x, gate);
  });
}

/// Several vectors of a row, so that each test of what to do serves them all. The last one may be
/// partial.
template <class Element, int64_t kVectors>
class Stretch {
 public:
  using T = Sum<Element>;

  HWY_INLINE Stretch(const T* sums, int64_t count, T alpha) : count_(count) {
    for_each([&](V& value, int64_t column) HWY_ATTR {
      value = hn::Mul(hn::Set(D(), alpha), load_first(D(), sums + column, count_at(column)));
    });
  }

  HWY_INLINE void add(const Source& matrix, int64_t row, int64_t first, T scale) {
    const int64_t stride = matrix.stride;
    const Element* const from =
        static_cast<const Element*>(matrix.data) + row * matrix.row_stride + first * stride;
    const auto add_terms = [&](const auto& read) HWY_ATTR {
      for_each([&](V& value, int64_t column)
                   HWY_ATTR { value = multiply_add(hn::Set(D(), scale), read(column), value); });
    };
    if (stride == 0) {
      const V term = broadcast(D(), from);
      add_terms([&](int64_t) HWY_ATTR { return term; });
    } else if (kVectors > 1 || stride == 1) {
      add_terms([&](int64_t column)
                    HWY_ATTR { return load_first(D(), from + column, count_at(column)); });
    } else {
      add_terms([&](int64_t) HWY_ATTR { return gather(D(), from, stride, count_); });
    }
  }

  HWY_INLINE void activate([[maybe_unused]] Activation activation) {
    if constexpr (hwy::IsFloat<T>()) {
      if (activation == Activation::Relu) {
        for_each([](V& value, int64_t)
                     HWY_ATTR { value = hn::IfThenZeroElse(hn::Le(value, hn::Zero(D())), value); });
      } else if (activation != Activation::None) {
        V copies[kVectors];  // so that the values themselves can stay in registers
        for_each([&](V& value, int64_t column) HWY_ATTR { copies[column / kLanes<T>] = value; });
        activate_smoothly(D(), activation, copies, kVectors);
        for_each([&](V& value, int64_t column) HWY_ATTR { value = copies[column / kLanes<T>]; });
      }
    }
  }

  HWY_INLINE void store_at(Element* to) {
    if constexpr (std::is_same_v<Element, BFloat16> && kVectors == 4) {
      store_bfloat16(D(), values_[0], values_[1], &to->bits);
      Element* const rest = to + 2 * kLanes<T>;
      if (count_ == kLanes<T>) return store_bfloat16(D(), values_[2], values_[3], &rest->bits);
      store(D(), values_[2], rest);
      store_first(D(), values_[3], rest + kLanes<T>, count_);
    } else {
      for_each([&](V& value, int64_t column)
                   HWY_ATTR { store_first(D(), value, to + column, count_at(column)); });
    }
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;

  HWY_INLINE int64_t count_at(int64_t column) const {
    return column == (kVectors - 1) * kLanes<T> ? count_ : kLanes<T>;
  }

  template <class Body>
  HWY_INLINE void for_each(const Body& body) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kVectors; ++i) {
      body(values_[i], i * kLanes<T>);
    }
  }

  V values_[kVectors];
  int64_t count_;  // of the last vector
};

/// A panel's rows are too short and too far apart for the processor to foresee.
constexpr int64_t kRowsAhead = 8;

template <class Element, int64_t kCount>
HWY_INLINE void prefetch(const Source& matrix, int64_t row, int64_t column) {
  const Element* const first =
      static_cast<const Element*>(matrix.data) + row * matrix.row_stride + column * matrix.stride;
  for (int64_t i = 0; i < kCount; i += 64 / sizeof(Element)) {
    __builtin_prefetch(first + i);
  }
}

/// Takes columns [begin, end), which end within the last vector of a stretch.
template <class Element, int64_t kVectors, class T>
HWY_NOINLINE void finish_columns(const Epilogue& epilogue, const T* sums, int64_t sums_stride,
                                 int64_t rows, int64_t begin, int64_t end) {
  // Copies, which the stores below cannot be suspected of changing.
  const auto [out, addend, residual, alpha_scalar, beta_scalar, activation] = epilogue;
  const T alpha = alpha_scalar.to<T>();
  const T beta = beta_scalar.to<T>();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = begin; column < end; column += kVectors * kLanes<T>) {
      if (kVectors > 1 && row + kRowsAhead < rows) {
        constexpr int64_t kCount = kVectors * kLanes<T>;
        prefetch<Element, kCount>(out, row + kRowsAhead, column);
        if (residual.data != nullptr) prefetch<Element, kCount>(residual, row + kRowsAhead, column);
      }
      const int64_t count = HWY_MIN(kLanes<T>, end - column - (kVectors - 1) * kLanes<T>);
      Stretch<Element, kVectors> stretch(sums + row * sums_stride + column, count, alpha);
      if (addend.data != nullptr) stretch.add(addend, row, column, beta);
      if (residual.data != nullptr) stretch.add(residual, row, column, 1);
      stretch.activate(activation);
      stretch.store_at(static_cast<Element*>(out.data) + row * out.row_stride + column);
    }
  }
}

/// Whether whole vectors of the terms can be loaded or broadcast.
bool is_simple(const Source& terms) { return terms.stride == 0 || terms.stride == 1; }

template <class Element>
HWY_INLINE void finish_elements(const Epilogue& epilogue, const Sum<Element>* sums,
                                int64_t sums_stride, int64_t rows, int64_t columns) {
  int64_t done = 0;
  if constexpr (std::is_same_v<Sum<Element>, float>) {
    const int64_t vectors = round_up(columns, kLanes<float>) / kLanes<float>;
    if (is_simple(epilogue.addend) && is_simple(epilogue.residual)) {
      done = HWY_MIN(columns, (vectors - vectors % 4) * kLanes<float>);
    }
    if (done > 0) finish_columns<Element, 4>(epilogue, sums, sums_stride, rows, 0, done);
  }
  if (done < columns) finish_columns<Element, 1>(epilogue, sums, sums_stride, rows, done, columns);
}

void finish_dense_rows(const Epilogue& epilogue, const void* sums, int64_t sums_stride,
                       int64_t rows, int64_t columns) {
  visit_element(epilogue.out.dtype, [&]<class Element>(Element) HWY_ATTR {
    finish_elements<Element>(epilogue, static_cast<const Sum<Element>*>(sums), sums_stride, rows,
                             columns);
  });
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE::gemm_detail

namespace opsmith::cpu::HWY_NAMESPACE {
using gemm_detail::finish_dense_rows;
}
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {
namespace {

HWY_EXPORT(finish_dense_rows);

/// The size of the blocks that pass through a buffer on the stack.
constexpr int64_t kBufferRows = 32;
constexpr int64_t kBufferColumns = 64;

/// Calls `body(row, column, rows, columns)` on blocks that each fit the buffer.
template <class Body>
void for_each_block(int64_t rows, int64_t columns, const Body& body) {
  for (int64_t row = 0; row < rows; row += kBufferRows) {
    for (int64_t column = 0; column < columns; column += kBufferColumns) {
      body(row, column, std::min(kBufferRows, rows - row),
           std::min(kBufferColumns, columns - column));
    }
  }
}

/// For a result whose columns are closer to dense than its rows.
void finish_transposed(Epilogue epilogue, const void* sums, int64_t sums_stride, int64_t rows,
                       int64_t columns) {
  epilogue.transpose();
  const Word word = wide_word(epilogue.out.dtype);
  const Source from{sums, word_size(word) == 8 ? DType::Float64 : DType::Float32, sums_stride, 1};
  alignas(64) uint64_t buffer[kBufferRows * kBufferColumns];
  for_each_block(columns, rows, [&](int64_t row, int64_t column, int64_t height, int64_t width) {
    pack(wide_word(from.dtype), buffer, kBufferColumns, from.at(row, column), height, width);
    finish(epilogue.at(row, column), buffer, kBufferColumns, height, width);
  });
}

void finish_with_gaps(const Epilogue& epilogue, const void* sums, int64_t sums_stride, int64_t rows,
                      int64_t columns) {
  const int64_t sum_size = word_size(wide_word(epilogue.out.dtype));
  alignas(64) uint64_t buffer[kBufferRows * kBufferColumns];
  for_each_block(rows, columns, [&](int64_t row, int64_t column, int64_t height, int64_t width) {
    Epilogue part = epilogue.at(row, column);
    const Target out = std::exchange(part.out, {buffer, part.out.dtype, 1, kBufferColumns});
    finish(part, static_cast<const char*>(sums) + (row * sums_stride + column) * sum_size,
           sums_stride, height, width);
    convert(out, part.out, width, height);
  });
}

}  // namespace

void finish(const Epilogue& epilogue, const void* sums, int64_t sums_stride, int64_t rows,
            int64_t columns) {
  const Target& out = epilogue.out;
  if (out.stride != 1 && columns > 1) {
    const bool is_tall = rows > 1 && std::abs(out.row_stride) < std::abs(out.stride);
    if (is_tall) return finish_transposed(epilogue, sums, sums_stride, rows, columns);
    return finish_with_gaps(epilogue, sums, sums_stride, rows, columns);
  }
  if (out.row_stride == columns && sums_stride == columns && epilogue.addend.data == nullptr &&
      epilogue.residual.data == nullptr) {
    columns *= std::exchange(rows, 1);
  }
  HWY_DYNAMIC_DISPATCH(finish_dense_rows)(epilogue, sums, sums_stride, rows, columns);
}

}  // namespace opsmith::cpu
#endif
