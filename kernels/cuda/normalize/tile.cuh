// The elements that one thread of a norm has in its registers.
#pragma once

#include <opsmith/kernels/cuda/device/floats.cuh>

namespace opsmith::cuda {

/// The elements in a pack, where sizes and addresses allow more than one. It is the same for every
/// dtype, so that an input, its weight and a wider output are all coalesced.
inline constexpr int kPackWidth = kPackSize<float>;

inline bool starts_a_pack(const void* data, DType dtype) {
  return is_aligned(data, kPackWidth * element_size(dtype));
}

/// Visits the width of the packs, as a std::integral_constant. A double is wide enough alone.
template <class T, class Visitor>
void visit_pack_width(bool allows_packs, Visitor&& visitor) {
  if constexpr (std::same_as<T, float>) {
    if (allows_packs) return visitor(std::integral_constant<int, kPackWidth>{});
  }
  visitor(std::integral_constant<int, 1>{});
}

/// The dtype in which a kernel that writes `out` reads `input`: its own, if widening it is free.
inline DType dtype_to_read(const Tensor& out, const Tensor& input) {
  return is_reduced_float(input.dtype()) && out.dtype() == DType::Float32 ? input.dtype()
                                                                          : out.dtype();
}

struct NormOperands {
  NormOperands(const Tensor& result, const Tensor& source)
      : input(source.data()),
        out(result.mutable_data()),
        input_dtype(source.dtype()),
        out_dtype(result.dtype()) {}

  bool allow_packs() const {
    return starts_a_pack(input, input_dtype) && starts_a_pack(out, out_dtype);
  }

  const void* input;
  void* out;
  DType input_dtype;
  DType out_dtype;
};

/// The path of a line whose elements are evenly spaced in memory. Any other path is a function from
/// a position along the line to an offset, which costs more for each pack.
struct StraightPath {
  int64_t start;
  int64_t stride = 1;

  __device__ int64_t operator()(int64_t position) const { return start + position * stride; }
};

/// Packs of `kWidth` neighbours, at evenly spaced positions along a line.
template <class T, int kWidth>
class ThreadTile {
 public:
  /// As many as leave a thread within 64 registers, so that a block can have 1024.
  static constexpr int kPacks = std::same_as<T, float> && kWidth == 1 ? 16 : 8;

  /// Covers the positions `first`, `first + step` and so on, before `end`.
  __device__ ThreadTile(int64_t first, int step, int64_t end)
      : first_(first),
        step_(step),
        reach_(static_cast<int>(end - first < INT32_MAX ? end - first : INT32_MAX)) {}

  template <class Path>
  __device__ __forceinline__ void load(const NormOperands& operands, Path path) {
    visit_stored<T>(operands.input_dtype, [&]<class Stored>(std::type_identity<Stored>) {
      // Every load starts before the first is awaited.
      LoadedPack<Stored, kWidth> packs[kPacks];
      walk(static_cast<const Stored*>(operands.input), path, [&](int k, const Stored* address) {
        if (has(k)) packs[k].load(address);
      });
#pragma unroll
      for (int k = 0; k < kPacks; ++k) {
#pragma unroll
        for (int item = 0; item < kWidth; ++item) {
          values_[k][item] = widen(packs[k][item]);
        }
      }
    });
  }

  template <class Path>
  __device__ __forceinline__ void store(const NormOperands& operands, Path path) const {
    visit_stored<T>(operands.out_dtype, [&]<class Stored>(std::type_identity<Stored>) {
      walk(static_cast<Stored*>(operands.out), path, [&](int k, Stored* address) {
        if (has(k)) store_rounded(address, values_[k]);
      });
    });
  }

  /// Replaces each value by `combine(value, parameter)`, unless the parameters are absent. They are
  /// contiguous, and there is one for each position.
  template <class Combine>
  __device__ __forceinline__ void combine_with(const FloatsIn<T>& parameters, Combine combine) {
    if (parameters.data == nullptr) return;
    visit_stored<T>(parameters.dtype, [&]<class Stored>(std::type_identity<Stored>) {
      const auto* data = static_cast<const Stored*>(parameters.data);
      walk(data, StraightPath{0}, [&](int k, const Stored* address) {
        LoadedPack<Stored, kWidth> pack;
        if (has(k)) pack.load(address);
#pragma unroll
        for (int item = 0; item < kWidth; ++item) {
          values_[k][item] = combine(values_[k][item], widen(pack[item]));
        }
      });
    });
  }

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      if (!has(k)) continue;
#pragma unroll
      for (int item = 0; item < kWidth; ++item) {
        visit(values_[k][item]);
      }
    }
  }

  /// Replaces each value by `map_at(position)(value, item)`, where `position` is that of its pack
  /// and `item` is its place there.
  template <class MapAt>
  __device__ __forceinline__ void transform_by_position(MapAt map_at) {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      if (!has(k)) continue;
      const auto map = map_at(position(k));
#pragma unroll
      for (int item = 0; item < kWidth; ++item) {
        values_[k][item] = map(values_[k][item], item);
      }
    }
  }

  template <class Map>
  __device__ __forceinline__ void transform(Map map) {
    transform_by_position([&](int64_t /*position*/) { return map; });
  }

  /// One item of each pack.
  struct Column {
    const ThreadTile& tile;
    int item;

    template <class Visit>
    __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll
      for (int k = 0; k < kPacks; ++k) {
        if (tile.has(k)) visit(tile.values_[k][item]);
      }
    }
  };

  __device__ Column column(int item) const { return {*this, item}; }

 private:
  __device__ bool has(int pack) const { return pack * step_ < reach_; }
  __device__ int64_t position(int pack) const {
    return first_ + static_cast<int64_t>(pack * step_);
  }

  /// Calls `visit(pack, address)` for each pack, even those past the end, which saves branches.
  template <class Stored, class Visit>
  __device__ __forceinline__ void walk(Stored* data, StraightPath path, Visit visit) const {
    Stored* address = data + path(first_);
#pragma unroll
    for (int k = 0; k < kPacks; ++k, address += step_ * path.stride) {
      visit(k, address);
    }
  }

  /// Here they are skipped, or else all addresses would be found first and fill the registers.
  template <class Stored, class Path, class Visit>
  __device__ __forceinline__ void walk(Stored* data, Path path, Visit visit) const {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      if (has(k)) visit(k, data + path(position(k)));
    }
  }

  T values_[kPacks][kWidth];
  int64_t first_;
  int step_;
  int reach_;
};

}  // namespace opsmith::cuda
