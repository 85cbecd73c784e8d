// The kernels that copy whole tensors: copy, fill and cat.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/copy/tiling.h>

#include <algorithm>
#include <cstring>

namespace opsmith::cpu {
namespace {

/// `convert` blocks for the cache by itself, so a tile is only a share of the work.
constexpr int64_t kTileElements = kParallelGrain;

void copy_run(const Target& to, const Source& from, int64_t count) {
  if (count < 2 * kParallelGrain) return convert(to, from, count);
  // Threads meet at the edges of cache lines.
  constexpr int64_t kBlock = 64;
  parallel_for(divide_up(count, kBlock), kParallelGrain / kBlock, [&](int64_t begin, int64_t end) {
    const int64_t start = begin * kBlock;
    convert(to.at(0, start), from.at(0, start), std::min(end * kBlock, count) - start);
  });
}

/// The target's strides are given with `sizes`, to which the source's sizes broadcast.
void copy_strided(IntList sizes, Target to, IntList to_strides, Source from, IntList from_sizes,
                  IntList from_strides) {
  LoopNest nest(sizes);
  nest.add_operand(sizes, to_strides);
  nest.add_operand(from_sizes, from_strides);
  nest.simplify();
  nest.choose_rows();
  to.stride = nest[0].strides[0];
  to.row_stride = nest[1].strides[0];
  from.stride = nest[0].strides[1];
  from.row_stride = nest[1].strides[1];
  if (nest[1].size == 1) return copy_run(to, from, nest[0].size);

  const Tiling tiling(nest, fit_tile(nest, kTileElements));
  parallel_for(tiling.count(), tiling.grain(), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Tile tile = tiling[index];
      convert(to.advanced(tile.offsets[0]), from.advanced(tile.offsets[1]), tile.columns,
              tile.rows);
    }
  });
}

}  // namespace

void copy(const Tensor& self, const Tensor& src) {
  if (self.numel() == 0) return;
  const Target to{self.mutable_data(), self.dtype()};
  const Source from{src.data(), src.dtype()};
  if (self.is_contiguous() && src.is_contiguous() && self.numel() == src.numel()) {
    copy_run(to, from, self.numel());
  } else {
    copy_strided(self.sizes(), to, self.strides(), from, src.sizes(), src.strides());
  }
}

void fill(const Tensor& out, Scalar fill_value) {
  if (out.numel() == 0) return;
  alignas(double) char element[sizeof(double)];
  visit_dtype(out.dtype(), [&]<class T>(std::type_identity<T>) {
    const T value = fill_value.to<T>();
    std::memcpy(element, &value, sizeof(T));
  });
  const Target to{out.mutable_data(), out.dtype()};
  const Source from{element, out.dtype(), 0};
  if (out.is_contiguous()) {
    copy_run(to, from, out.numel());
  } else {
    copy_strided(out.sizes(), to, out.strides(), from, {}, {});
  }
}

void cat(const Tensor& out, TensorList tensors, int64_t dim) {
  if (out.numel() == 0) return;
  const auto axis = static_cast<size_t>(wrap_dim(dim, out.dim()));
  const Target whole{out.mutable_data(), out.dtype()};

  const auto copy_inputs = [&](int64_t begin, int64_t end) {
    int64_t position = 0;
    for (int64_t i = 0; i < end; ++i) {
      const Tensor& input = tensors[i];
      if (input.numel() == 0) continue;  // its rank may differ, and it takes no room
      if (i >= begin) {
        copy_strided(input.sizes(), whole.advanced(position * out.strides()[axis]), out.strides(),
                     {input.data(), input.dtype()}, input.sizes(), input.strides());
      }
      position += input.sizes()[axis];
    }
  };

  // Threads share each input if there is one large enough, and otherwise share out the inputs.
  const auto count = static_cast<int64_t>(tensors.size());
  const bool has_large = std::any_of(tensors.begin(), tensors.end(), [](const Tensor& input) {
    return input.numel() >= 2 * kParallelGrain;
  });
  const int64_t grain = has_large ? count : divide_up(kParallelGrain * count, out.numel());
  parallel_for(count, grain, copy_inputs);
}

}  // namespace opsmith::cpu
