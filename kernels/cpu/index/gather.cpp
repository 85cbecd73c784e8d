// The kernels that look elements up by index: gather, index_select and embedding.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/index/gather.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace opsmith::cpu {
namespace {

/// Rows of at least one piece are copied whole, and up to kLongRowBytes without a call of memcpy.
constexpr int64_t kPieceBytes = 16;
constexpr int64_t kLongRowBytes = 256;

enum Operand : uint8_t { kOut, kSource, kIndex };

/// Whether every index of a packed run is in [0, limit). The compiler vectorises this.
template <class Index>
bool all_below(const Index* run, int64_t count, int64_t limit) {
  const auto misfit = [&](int64_t i) {
    const auto index = static_cast<uint64_t>(int64_t{run[i]});
    return index | (static_cast<uint64_t>(limit) - 1 - index);
  };
  // The halves do not wait for each other. They share the middle one of an odd count.
  uint64_t first_signs = 0;
  uint64_t second_signs = 0;
#pragma GCC unroll 2
  for (int64_t i = 0; i < count - count / 2; ++i) {
    first_signs |= misfit(i);
    second_signs |= misfit(count / 2 + i);
  }
  return (first_signs | second_signs) >> 63 == 0;
}

/// The first index of the tile that is not in [0, limit), or null.
template <class Index>
const Index* find_bad_index(const Index* indices, const LoopNest& nest, const Tile& tile,
                            int64_t limit) {
  const int64_t stride = nest[0].strides[0];
  for (int64_t row = 0; row < tile.rows; ++row) {
    const Index* run = indices + tile.offsets[0] + row * nest[1].strides[0];
    if (stride == 1 && all_below(run, tile.columns, limit)) continue;
    for (int64_t column = 0; column < tile.columns; ++column) {
      const int64_t index = run[column * stride];
      if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(limit)) {
        return run + column * stride;
      }
    }
  }
  return nullptr;
}

template <class Index>
void check_indices_as(const Lookup& lookup) {
  const Tensor& index = lookup.index;
  uint32_t varying_dims = 0;
  for (int64_t dim = 0; dim < index.dim(); ++dim) {
    if (index.stride(dim) != 0) varying_dims |= 1U << dim;
  }
  LoopNest nest(index.sizes(), varying_dims);
  nest.add_operand(index);
  nest.simplify();
  const Tiling tiling(nest, fit_tile(nest, kParallelGrain));
  const int64_t limit = lookup.source.size(lookup.dim);
  const auto find_in_tiles = [&](int64_t begin, int64_t end) {
    const Index* bad = nullptr;
    for (int64_t i = begin; i < end && bad == nullptr; ++i) {
      bad = find_bad_index(index.data<Index>(), nest, tiling[i], limit);
    }
    return bad;
  };

  std::atomic<bool> all_good = true;
  parallel_for(tiling.count(), tiling.grain(), [&](int64_t begin, int64_t end) {
    if (find_in_tiles(begin, end) != nullptr) all_good = false;
  });
  // One thread looks again, so that the error does not depend on which was fastest.
  if (const Index* bad = all_good ? nullptr : find_in_tiles(0, tiling.count())) {
    throw_bad_lookup(lookup.index_name, *bad, lookup.dim, lookup.source.sizes());
  }
}

/// The last piece overlaps the one before it.
inline void copy_row(void* to, const void* from, int64_t bytes) {
  if (bytes > kLongRowBytes) {
    std::memcpy(to, from, bytes);
    return;
  }
  for (int64_t next = 0; next < bytes; next += kPieceBytes) {
    const int64_t start = std::min(next, bytes - kPieceBytes);
    std::memcpy(static_cast<char*>(to) + start, static_cast<const char*>(from) + start,
                kPieceBytes);
  }
}

/// `Element` is the unsigned type of the elements' size. An index counts in steps of `step`.
template <class Element, class Index>
void gather_tile(Element* out, const Element* source, const Index* indices, int64_t step,
                 const LoopNest& nest, const Tile& tile) {
  // Copies, since a store might change the nest for all that the compiler knows.
  const int64_t out_pitch = nest[1].strides[kOut];
  const int64_t source_pitch = nest[1].strides[kSource];
  const int64_t index_pitch = nest[1].strides[kIndex];
  const int64_t source_stride = nest[0].strides[kSource];
  const int64_t index_stride = nest[0].strides[kIndex];
  const int64_t columns = tile.columns;
  const int64_t row_bytes = columns * static_cast<int64_t>(sizeof(Element));

  // The result is packed and leads the nest, so its columns are adjacent.
  const auto for_each_row = [&, rows = tile.rows](const auto& fill) {
    Element* to = out + tile.offsets[kOut];
    const Element* from = source + tile.offsets[kSource];
    const Index* index = indices + tile.offsets[kIndex];
    for (int64_t row = 0; row < rows; ++row) {
      fill(to + row * out_pitch, from + row * source_pitch, index + row * index_pitch);
    }
  };

  if (index_stride == 0 && source_stride == 1 && row_bytes >= kPieceBytes) {
    for_each_row([&](Element* to, const Element* from, const Index* index) {
      copy_row(to, from + *index * step, row_bytes);
    });
  } else if (index_stride == 1 && source_stride == 0 && step == 1) {
    for_each_row([&](Element* to, const Element* from, const Index* index) {
#pragma GCC unroll 4
      for (int64_t column = 0; column < columns; ++column) {
        to[column] = from[index[column]];
      }
    });
  } else {
    for_each_row([&](Element* to, const Element* from, const Index* index) {
      for (int64_t column = 0; column < columns; ++column) {
        to[column] = from[column * source_stride + index[column * index_stride] * step];
      }
    });
  }
}

template <class Element, class Index>
void gather_elements(const Tensor& out, const Lookup& lookup) {
  LoopNest nest(out.sizes());
  nest.add_operand(out);
  nest.add_operand(out.sizes(), lookup.source_strides);
  nest.add_operand(out.sizes(), lookup.index_strides);
  nest.simplify();
  nest.choose_rows();
  const Tiling tiling(nest, fit_tile(nest, kParallelGrain));

  auto* target = static_cast<Element*>(out.mutable_data());
  const auto* source = static_cast<const Element*>(lookup.source.data());
  const auto* indices = lookup.index.data<Index>();
  const int64_t step = lookup.source.stride(lookup.dim);
  parallel_for(tiling.count(), tiling.grain(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      gather_tile(target, source, indices, step, nest, tiling[i]);
    }
  });
}

template <class Index>
void look_up_as(const Tensor& out, const Lookup& lookup) {
  switch (element_size(out.dtype())) {
    case 1:
      return gather_elements<uint8_t, Index>(out, lookup);
    case 2:
      return gather_elements<uint16_t, Index>(out, lookup);
    case 4:
      return gather_elements<uint32_t, Index>(out, lookup);
    default:
      return gather_elements<uint64_t, Index>(out, lookup);
  }
}

void look_up(const Tensor& out, const Lookup& lookup) {
  if (lookup.index.numel() != 0) check_indices(lookup);
  if (out.numel() == 0) return;
  if (lookup.index.dtype() == DType::Int32) return look_up_as<int32_t>(out, lookup);
  look_up_as<int64_t>(out, lookup);
}

}  // namespace

void check_indices(const Lookup& lookup) {
  if (lookup.index.dtype() == DType::Int32) return check_indices_as<int32_t>(lookup);
  check_indices_as<int64_t>(lookup);
}

void gather(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index) {
  look_up(out, Lookup::of_gather(self, dim, index));
}

void index_select(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index) {
  look_up(out, Lookup::of_index_select(self, dim, index));
}

void embedding(const Tensor& out, const Tensor& weight, const Tensor& indices) {
  look_up(out, Lookup::of_embedding(weight, indices));
}

}  // namespace opsmith::cpu
