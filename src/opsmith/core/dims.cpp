#include <opsmith/core/dims.h>

#include <algorithm>
#include <cstdlib>

namespace opsmith {
namespace {

/// The dimensions from the fastest in memory to the slowest.
Dims fastest_first(size_t rank, MemoryFormat format) {
  Dims order;
  for (auto dim = static_cast<int64_t>(rank) - 1; dim >= 0; --dim) {
    order.push_back(dim);
  }
  if (format == MemoryFormat::ChannelsLast)
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return order;
}

bool has_channels_last(size_t rank) { return rank == 4 || rank == 5; }

Dims strides_in_order(IntList sizes, const Dims& order) {
  checked_numel(sizes);
  Dims strides = Dims::filled(sizes.size(), 0);
  int64_t stride = 1;
  for (const int64_t dim : order) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
  return strides;
}

/// Positive if dimension `a` is slower in memory than `b`, negative if faster, 0 if nothing tells.
int compare_dims(IntList sizes, List<Dims> all_strides, int64_t a, int64_t b) {
  for (const Dims& strides : all_strides) {
    const int64_t step_a = std::abs(strides[a]);
    const int64_t step_b = std::abs(strides[b]);
    if (step_a == 0 || step_b == 0) continue;
    if (step_a != step_b) return step_a > step_b ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

}  // namespace

void detail::throw_rank_too_high(size_t rank) {
  throw ValueError("a tensor has at most ", kMaxRank, " dimensions, but this one needs ", rank);
}

void detail::throw_dim_out_of_range(const char* argument, int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  throw IndexError(argument, " must be in [", -count, ", ", count - 1, "] for a ", rank,
                   "-d tensor, but is ", dim);
}

std::string to_string(MemoryFormat format) {
  return format == MemoryFormat::Contiguous ? "contiguous_format" : "channels_last";
}

int64_t checked_numel(IntList sizes) {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : sizes) {
    if (size < 0) throw ValueError("sizes must not be negative, but are ", sizes);
    empty |= size == 0;
    // Zeros are passed over because strides are products of the other sizes.
    if (size != 0 && __builtin_mul_overflow(product, size, &product)) {
      throw ValueError("the sizes ", sizes, " overflow a 64-bit count of elements");
    }
  }
  return empty ? 0 : product;
}

Dims dense_strides(IntList sizes, MemoryFormat format) {
  if (format == MemoryFormat::ChannelsLast && !has_channels_last(sizes.size())) {
    throw ValueError("channels_last needs 4 or 5 dimensions, but the sizes are ", sizes);
  }
  return strides_in_order(sizes, fastest_first(sizes.size(), format));
}

Dims dense_strides_like(IntList sizes, List<Dims> strides) {
  Dims order = fastest_first(sizes.size(), MemoryFormat::Contiguous);
  // An insertion sort that steps over undecided pairs, since the comparison is only a partial
  // order.
  for (size_t next = 1; next < order.size(); ++next) {
    size_t position = next;
    for (size_t other = next; other-- > 0;) {
      const int comparison = compare_dims(sizes, strides, order[other], order[position]);
      if (comparison < 0) break;
      if (comparison > 0) {
        std::swap(order[other], order[position]);
        position = other;
      }
    }
  }
  return strides_in_order(sizes, order);
}

bool is_dense(IntList sizes, IntList strides, MemoryFormat format) {
  if (format == MemoryFormat::ChannelsLast && !has_channels_last(sizes.size())) return false;
  if (std::find(sizes.begin(), sizes.end(), 0) != sizes.end()) return true;
  int64_t expected = 1;
  for (const int64_t dim : fastest_first(sizes.size(), format)) {
    if (sizes[dim] != 1 && strides[dim] != expected) return false;
    expected *= sizes[dim];
  }
  return true;
}

}  // namespace opsmith
