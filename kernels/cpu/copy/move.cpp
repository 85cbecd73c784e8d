#include <opsmith/kernels/cpu/copy/move.h>
#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/support/selected.h>

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/copy/move.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/copy/transpose-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

// Rows shorter than this are not worth a loop of their own.
constexpr int64_t kShortRow = 8;

template <class T>
HWY_NOINLINE void move_strided(T* HWY_RESTRICT to, int64_t to_stride, const T* HWY_RESTRICT from,
                               int64_t from_stride, int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    to[i * to_stride] = from[i * from_stride];
  }
}

// The compiler vectorises this, as it knows the stride.
template <int64_t kStride, class T>
HWY_NOINLINE void gather(T* HWY_RESTRICT to, const T* HWY_RESTRICT from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = from[i * kStride];
  }
}

// Sets each row to one value. The last vector of a row overlaps the one before it.
template <class D, class T>
HWY_NOINLINE void fill_rows(D d, T* to, int64_t to_row_stride, const T* from,
                            int64_t from_row_stride, int64_t columns, int64_t rows) {
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kLanes > 1) {
    if (columns < kLanes) {
      return fill_rows(hn::Half<D>(), to, to_row_stride, from, from_row_stride, columns, rows);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    const auto value = hn::Set(d, from[row * from_row_stride]);
    T* target = to + row * to_row_stride;
    // A loop of one store runs at half speed if its code happens to cross a cache line.
    int64_t i = 0;
    for (; i + 2 * kLanes < columns; i += 2 * kLanes) {
      hn::StoreU(value, d, target + i);
      hn::StoreU(value, d, target + i + kLanes);
    }
    if (i + kLanes < columns) hn::StoreU(value, d, target + i);
    hn::StoreU(value, d, target + columns - kLanes);
  }
}

template <class T>
HWY_INLINE void move_row(T* to, int64_t to_stride, const T* from, int64_t from_stride,
                         int64_t count) {
  if (to_stride == 1) {
    switch (from_stride) {
      case -1:
        return gather<-1>(to, from, count);
      case 1:
        std::memcpy(to, from, static_cast<size_t>(count) * sizeof(T));
        return;
      case 2:
        return gather<2>(to, from, count);
      default:
        break;
    }
  }
  move_strided(to, to_stride, from, from_stride, count);
}

template <class T>
void move_as(const Target& to, const Source& from, int64_t columns, int64_t rows) {
  auto* target = static_cast<T*>(to.data);
  const auto* source = static_cast<const T*>(from.data);

  if (to.stride == 1 && from.stride == 0) {
    fill_rows(hn::ScalableTag<T>(), target, to.row_stride, source, from.row_stride, columns, rows);
    return;
  }

  const bool is_transpose = to.stride == 1 && from.row_stride == 1 && rows > 1;
  if (is_transpose && try_transpose(target, to.row_stride, source, from.stride, columns, rows)) {
    return;
  }

  if (columns >= kShortRow || rows < kShortRow) {
    for (int64_t row = 0; row < rows; ++row) {
      move_row(target + row * to.row_stride, to.stride, source + row * from.row_stride, from.stride,
               columns);
    }
    return;
  }

  // Down the columns, over few enough rows that they stay in the cache from one to the next.
  constexpr int64_t kBand = 128;
  for (int64_t row = 0; row < rows; row += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      move_strided(target + row * to.row_stride + column * to.stride, to.row_stride,
                   source + row * from.row_stride + column * from.stride, from.row_stride,
                   HWY_MIN(kBand, rows - row));
    }
  }
}

void move_elements(const Target& to, const Source& from, int64_t columns, int64_t rows) {
  switch (element_size(to.dtype)) {
    case 1:
      return move_as<uint8_t>(to, from, columns, rows);
    case 2:
      only_for<DType::Int16, DType::Float16, DType::BFloat16>();
      return move_as<uint16_t>(to, from, columns, rows);
    case 4:
      return move_as<uint32_t>(to, from, columns, rows);
    default:
      return move_as<uint64_t>(to, from, columns, rows);
  }
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(move_elements);

void move_elements(const Target& to, const Source& from, int64_t columns, int64_t rows) {
  HWY_DYNAMIC_DISPATCH(move_elements)(to, from, columns, rows);
}

}  // namespace opsmith::cpu
#endif
