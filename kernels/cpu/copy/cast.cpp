#include <opsmith/kernels/cpu/copy/cast.h>
#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/support/selected.h>

#include <array>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/copy/cast.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/half-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

// Casts that take two passes work in chunks that stay in the first-level cache.
constexpr size_t kChunk = 512;

template <class T>
constexpr bool kIsHalf = !std::is_arithmetic_v<T>;

// A bool is read as a byte, since foreign memory may hold values other than 0 and 1.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;

// The compiler vectorises the plain loops in this file, for each target. Highway has no casts that
// wrap, and its version 1.0 lacks many others.
template <class To, class From>
HWY_NOINLINE void cast_plainly(void* to, const void* from, size_t count) {
  auto* HWY_RESTRICT target = static_cast<Stored<To>*>(to);
  const auto* HWY_RESTRICT source = static_cast<const Stored<From>*>(from);
  for (size_t i = 0; i < count; ++i) {
    target[i] = static_cast<Stored<To>>(cast_element<To>(static_cast<From>(source[i])));
  }
}

template <class To, class From>
HWY_NOINLINE void cast_float_to_integer(void* to, const void* from, size_t count) {
  for (size_t start = 0; start < count; start += kChunk) {
    auto* HWY_RESTRICT target = static_cast<To*>(to) + start;
    const auto* HWY_RESTRICT source = static_cast<const From*>(from) + start;
    const size_t size = HWY_MIN(kChunk, count - start);

    // Values that fit an int32, as nearly all do, need no saturation, which does not vectorise.
    hwy::MakeSigned<From> misfits = 0;
    for (size_t i = 0; i < size; ++i) {
      misfits += std::fabs(source[i]) < From{0x1p31} ? 0 : 1;
    }
    if (misfits != 0) {
      cast_plainly<To, From>(target, source, size);
      continue;
    }
    for (size_t i = 0; i < size; ++i) {
      target[i] = static_cast<To>(static_cast<int32_t>(source[i]));
    }
  }
}

// Rounds to odd at 13 fraction bits, so that rounding again to 16 bits equals rounding once. So few
// bits fit a float even among the subnormals of bfloat16.
template <class From>
HWY_NOINLINE void cast_to_odd_float(void* to, const void* from, size_t count) {
  constexpr uint64_t kDropped = (uint64_t{1} << (52 - 13)) - 1;
  auto* HWY_RESTRICT target = static_cast<float*>(to);
  const auto* HWY_RESTRICT source = static_cast<const From*>(from);
  for (size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(source[i]));
    const uint64_t odd = (bits | ((bits & kDropped) + kDropped)) & ~kDropped;
    target[i] = static_cast<float>(std::bit_cast<double>(odd));
  }
}

template <class To, class From, class D>
HWY_INLINE void cast_half_vector(D d, To* to, const From* from) {
  if constexpr (std::same_as<From, Float16>) {
    hn::StoreU(load_float16(d, &from->bits), d, to);
  } else if constexpr (std::same_as<From, BFloat16>) {
    hn::StoreU(load_bfloat16(d, &from->bits), d, to);
  } else if constexpr (std::same_as<To, Float16>) {
    store_float16(d, hn::LoadU(d, from), &to->bits);
  } else {
    store_bfloat16(d, hn::LoadU(d, from), &to->bits);
  }
}

// Between float and a 16-bit float. The last vector overlaps the one before it.
template <class To, class From, class D = hn::ScalableTag<float>>
HWY_NOINLINE void cast_half(void* to, const void* from, size_t count) {
  constexpr size_t kLanes = hn::MaxLanes(D());
  if (count < kLanes) {
    using Narrower = hn::CappedTag<float, (kLanes > 4 ? 4 : 1)>;
    if constexpr (kLanes > 1) cast_half<To, From, Narrower>(to, from, count);
    return;
  }
  auto* target = static_cast<To*>(to);
  const auto* source = static_cast<const From*>(from);
  const size_t last = count - kLanes;
  size_t i = 0;
  if constexpr (std::same_as<To, BFloat16> && kLanes >= 4) {
    for (; i + kLanes < last; i += 2 * kLanes) {
      store_bfloat16(D(), hn::LoadU(D(), source + i), hn::LoadU(D(), source + i + kLanes),
                     &target[i].bits);
    }
  }
  for (; i < last; i += kLanes) {
    cast_half_vector(D(), target + i, source + i);
  }
  cast_half_vector(D(), target + last, source + last);
}

template <class To, class From, Cast kToFloat, Cast kFromFloat>
void cast_through_float(void* to, const void* from, size_t count) {
  HWY_ALIGN float buffer[kChunk];
  for (size_t start = 0; start < count; start += kChunk) {
    const size_t size = HWY_MIN(kChunk, count - start);
    kToFloat(buffer, static_cast<const From*>(from) + start, size);
    kFromFloat(static_cast<To*>(to) + start, buffer, size);
  }
}

// For runs of a few lines to a few pages, a plain loop with aligned stores is up to a fifth faster
// than memcpy. The first and the last vector overlap the others.
HWY_NOINLINE void copy_bytes(uint8_t* to, const uint8_t* from, size_t count) {
  constexpr size_t kLongRun = 8192;
  const hn::ScalableTag<uint8_t> d;
  const size_t lanes = hn::Lanes(d);
  if (count < 4 * lanes || count >= kLongRun || lanes < 32) {
    std::memcpy(to, from, count);
    return;
  }
  const size_t last = count - lanes;
  hn::StoreU(hn::LoadU(d, from), d, to);
  for (size_t i = lanes - reinterpret_cast<uintptr_t>(to) % lanes; i < last; i += lanes) {
    hn::Store(hn::LoadU(d, from + i), d, to + i);
  }
  hn::StoreU(hn::LoadU(d, from + last), d, to + last);
}

template <size_t kBytes>
void copy_bits(void* to, const void* from, size_t count) {
  copy_bytes(static_cast<uint8_t*>(to), static_cast<const uint8_t*>(from), count * kBytes);
}

template <class T>
void refuse_cast(void* /*to*/, const void* /*from*/, size_t /*count*/) {
  only_for<dtype_of<T>>();
}

/// Ops make masks, indices and wide totals for themselves, whatever was selected.
template <class T>
constexpr bool kIsCast =
    computes_in(dtype_of<T>) || std::same_as<T, bool> || sizeof(T) == sizeof(double);

template <class To, class From>
constexpr Cast choose_cast() {
  if constexpr (std::same_as<To, From>) {
    return copy_bits<sizeof(To)>;
  } else if constexpr (std::same_as<To, int8_t>) {
    return choose_cast<uint8_t, From>();  // wrapping gives both the same bits
  } else if constexpr (kIsHalf<To> || kIsHalf<From>) {
    if constexpr (std::same_as<To, float> || std::same_as<From, float>) {
      return cast_half<To, From>;
    } else if constexpr (sizeof(From) >= sizeof(float)) {
      return cast_through_float<To, From, cast_to_odd_float<From>, cast_half<To, float>>;
    } else {
      return cast_through_float<To, From, choose_cast<float, From>(), choose_cast<To, float>()>;
    }
  } else if constexpr (std::floating_point<From> && is_integer(dtype_of<To>)) {
    return cast_float_to_integer<To, From>;
  } else {
    return cast_plainly<To, From>;
  }
}

template <class To, class From>
constexpr Cast selected_cast() {
  if constexpr (kIsCast<To> && kIsCast<From>) {
    return choose_cast<To, From>();
  } else {
    return refuse_cast<std::conditional_t<kIsCast<To>, From, To>>;
  }
}

template <class... Types>
struct CastTable {
  template <class To>
  static constexpr std::array<Cast, kNumDTypes> kRow = {selected_cast<To, Types>()...};
  static constexpr std::array<Cast, kNumDTypes> kRows[] = {kRow<Types>...};
};

Cast find_cast(DType to, DType from) {
  // In the order of DType.
  using Table =
      CastTable<bool, uint8_t, int8_t, int16_t, int32_t, int64_t, Float16, BFloat16, float, double>;
  return Table::kRows[static_cast<size_t>(to)][static_cast<size_t>(from)];
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(find_cast);

Cast find_cast(DType to, DType from) { return HWY_DYNAMIC_DISPATCH(find_cast)(to, from); }

}  // namespace opsmith::cpu
#endif
