// The scatters and one_hot: the choice of a method.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/index/gather.h>
#include <opsmith/kernels/cpu/index/scatter_methods.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>
#include <opsmith/kernels/cpu/support/scratch.h>

#include <algorithm>
#include <bit>

namespace opsmith::cpu {
namespace {

enum Operand : uint8_t { kOut, kSelf, kIndex, kSrc };

/// Narrower rows do not repay sorting their indices.
constexpr int64_t kMinRowWidth = 16;

/// With more places than this for each term, it is faster to visit only those that have one.
constexpr int64_t kMostVisitedPlaces = 16;

Tensor number_like(const Tensor& model, Scalar value) {
  Tensor number = allocate({}, model.dtype());
  cpu::fill(number, value);
  return number;
}

/// Replaces each index of packed lines by the last position in its line that has the same one.
void find_last_positions(int64_t* positions, const int64_t* index, int64_t lines, int64_t count) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // Knuth's multiplicative hash
  constexpr int64_t kFree = -1;
  const uint64_t slots = std::bit_ceil(static_cast<uint64_t>(4 * count));
  const int shift = std::countl_zero(slots - 1);
  Scratch<int64_t> memory(slots);
  int64_t* const table = memory.data();
  for (int64_t line = 0; line < lines; ++line, index += count, positions += count) {
    std::fill_n(table, slots, kFree);
    for (int64_t i = count - 1; i >= 0; --i) {
      uint64_t slot = static_cast<uint64_t>(index[i]) * kGoldenRatio >> shift;
      while (table[slot] != kFree && index[table[slot]] != index[i]) {
        slot = (slot + 1) & (slots - 1);
      }
      if (table[slot] == kFree) table[slot] = i;
      positions[i] = table[slot];
    }
  }
}

/// Gathers the places that have terms into short lines, folds there, and puts them back. A total
/// is kept at the last position of its index, which is the one that a plain scatter leaves.
void scatter_sparsely(const Scatter& scatter) {
  const int64_t count = scatter.count();
  Dims sizes = scatter.index.sizes();
  std::swap(sizes[scatter.dim], sizes.back());
  Dims strides = dense_strides(sizes);
  std::swap(strides[scatter.dim], strides.back());
  const auto packed_lines = [&](DType dtype) {
    return allocate(scatter.index.sizes(), dtype, kCpu, strides);
  };

  const Tensor index = packed_lines(DType::Int64);
  cpu::copy(index, scatter.index);
  Scatter among_few = scatter;
  among_few.index = packed_lines(DType::Int64);
  among_few.out = among_few.self = packed_lines(scatter.out.dtype());
  auto* const positions = among_few.index.mutable_data<int64_t>();
  parallel_for(index.numel() / count, grain_for(count), [&](int64_t begin, int64_t end) {
    find_last_positions(positions + begin * count, index.data<int64_t>() + begin * count,
                        end - begin, count);
  });
  cpu::gather(among_few.out, scatter.out, scatter.dim, index);
  scatter_by_elements(among_few, ScatterLines(among_few));

  const Scatter back =
      Scatter::of(scatter.out, scatter.out, scatter.dim, index, among_few.out, "assign", true);
  scatter_by_elements(back, ScatterLines(back));
}

void run(Scatter scatter) {
  check_indices(scatter.lookup());
  const ScatterLines lines(scatter);
  const bool has_rows = lines.first().index.row_stride == 0 && lines.are_interleaved() &&
                        lines.neighbours() >= kMinRowWidth;
  const bool is_sparse = scatter.length() / kMostVisitedPlaces > scatter.count();
  const bool has_all_lines = lines.nest().numel() * scatter.length() == scatter.out.numel();
  // Here each line is copied when its turn comes, and so is in the cache for its terms.
  if (has_all_lines && !has_rows && !is_sparse) return scatter_by_elements(scatter, lines);

  if (!scatter.is_in_place()) cpu::copy(scatter.out, scatter.self);
  scatter.self = scatter.out;
  if (has_rows) return scatter_by_rows(scatter, lines);
  if (is_sparse && !folds_in_result(scatter)) return scatter_sparsely(scatter);
  scatter_by_elements(scatter, ScatterLines(scatter));
}

}  // namespace

ScatterLines::ScatterLines(const Scatter& scatter)
    : nest_(scatter.index.sizes(), ~(1U << scatter.dim)) {
  for (const Tensor* operand : {&scatter.out, &scatter.self, &scatter.index, &scatter.src}) {
    nest_.add_operand(*operand);
  }
  nest_.simplify();
  const int64_t* const across = nest_[0].strides;
  const int64_t dim = scatter.dim;
  const DType dtype = scatter.dtype();
  first_ = {
      {scatter.out.mutable_data(), dtype, scatter.out.stride(dim), across[kOut]},
      {scatter.self.data(), dtype, scatter.self.stride(dim), across[kSelf]},
      {scatter.index.data(), scatter.index.dtype(), scatter.index.stride(dim), across[kIndex]},
      {scatter.src.data(), dtype, scatter.src.stride(dim), across[kSrc]}};
}

ScatterLines::Operands ScatterLines::at(const Tile& tile) const {
  return {first_.out.advanced(tile.offsets[kOut]), first_.self.advanced(tile.offsets[kSelf]),
          first_.index.advanced(tile.offsets[kIndex]), first_.src.advanced(tile.offsets[kSrc])};
}

void scatter(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
             const Tensor& src, std::string_view reduce, bool include_self) {
  if (index.numel() != 0) return run(Scatter::of(out, self, dim, index, src, reduce, include_self));
  if (out.data() != self.data()) cpu::copy(out, self);
}

void scatter_value(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
                   Scalar value, std::string_view reduce) {
  cpu::scatter(out, self, dim, index, number_like(out, value), reduce, true);
}

void one_hot(const Tensor& out, const Tensor& self) {
  cpu::fill(out, 0);
  run(Scatter::of_one_hot(out, self, number_like(out, 1)));
}

}  // namespace opsmith::cpu
