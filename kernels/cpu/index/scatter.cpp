// The scatters and one_hot: the choice of a method.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/index/gather.h>
#include <opsmith/kernels/cpu/index/scatter_methods.h>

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

/// Where nobody else can see `out` yet, a bad index may be found on the way, which saves a pass.
void run(Scatter scatter, bool is_private) {
  const ScatterLines lines(scatter);
  const bool has_rows = lines.first().index.row_stride == 0 && lines.are_interleaved() &&
                        lines.neighbours() >= kMinRowWidth;
  const bool is_sparse = scatter.length() / kMostVisitedPlaces > scatter.count();
  const bool has_all_lines = lines.nest().numel() * scatter.length() == scatter.out.numel();
  const bool is_dense = has_all_lines && !has_rows && !is_sparse;
  if (!is_dense || !is_private) check_indices(scatter.lookup());
  // Here each line is copied when its turn comes, and so is in the cache for its terms.
  if (is_dense) return scatter_by_elements(scatter, lines);

  if (!scatter.is_in_place()) cpu::copy(scatter.out, scatter.self);
  scatter.self = scatter.out;
  if (has_rows) return scatter_by_rows(scatter, lines);
  if (!is_sparse || can_fold_in_result(scatter)) {
    return scatter_by_elements(scatter, ScatterLines(scatter));
  }
  if (scatter.index.dtype() != DType::Int64) {
    const Tensor narrow =
        std::exchange(scatter.index, allocate(scatter.index.sizes(), DType::Int64));
    cpu::copy(scatter.index, narrow);
  }
  scatter_sparsely(scatter, ScatterLines(scatter));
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
  const DType dtype = scatter.out.dtype();
  // The stride of a dimension of size 1 may be anything, and rows are fetched ahead.
  const auto along = [&](const Tensor& tensor) {
    return tensor.size(dim) == 1 ? 1 : tensor.stride(dim);
  };
  first_ = {{scatter.out.mutable_data(), dtype, along(scatter.out), across[kOut]},
            {scatter.self.data(), dtype, along(scatter.self), across[kSelf]},
            {scatter.index.data(), scatter.index.dtype(), along(scatter.index), across[kIndex]},
            {scatter.src.data(), dtype, along(scatter.src), across[kSrc]}};
}

ScatterLines::Operands ScatterLines::at(const Tile& tile) const {
  return {first_.out.advanced(tile.offsets[kOut]), first_.self.advanced(tile.offsets[kSelf]),
          first_.index.advanced(tile.offsets[kIndex]), first_.src.advanced(tile.offsets[kSrc])};
}

void scatter(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
             const Tensor& src, std::string_view reduce, bool include_self) {
  if (index.numel() != 0) {
    const bool is_private = detail::is_sole_owner(out);
    run(Scatter::of(out, self, dim, index, src, reduce, include_self), is_private);
  } else if (out.data() != self.data()) {
    cpu::copy(out, self);
  }
}

void scatter_value(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
                   Scalar value, std::string_view reduce) {
  cpu::scatter(out, self, dim, index, number_like(out, value), reduce, true);
}

void one_hot(const Tensor& out, const Tensor& self) {
  const Scatter scatter = Scatter::of_one_hot(out, self, number_like(out, 1));
  check_indices(scatter.lookup());
  cpu::fill(out, 0);
  run(scatter, /*is_private=*/true);
}

}  // namespace opsmith::cpu
