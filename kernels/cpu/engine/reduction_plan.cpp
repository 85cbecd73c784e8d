#include <opsmith/kernels/cpu/engine/reduction_plan.h>
#include <opsmith/kernels/cpu/engine/tile_loop.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

using detail::FormulaCall;

/// A shorter loop does not fill the widest vector, so tiles run along another and are transposed.
constexpr int64_t kShortLoop = 16;

/// Fewer elements do not pay for a tile of their own.
constexpr int64_t kSmallTile = 256;

/// The column kernel works on this many rows at once.
constexpr int64_t kMinColumnRows = 8;

/// Blocks are split into parts until there are about this many pieces of work.
constexpr int64_t kWantedPieces = 64;

/// A part has at least this many values for each total, so that merging the parts costs little.
constexpr int64_t kMinPartDepth = 128;

/// The output's strides, as if it had kept the reduced dimensions.
Dims output_strides(const FormulaCall& call) {
  Dims strides = Dims::filled(call.sizes.size(), 0);
  int64_t stride = 1;
  for (size_t dim = call.sizes.size(); dim-- > 0;) {
    if ((call.reduced_dims >> dim & 1U) != 0) continue;
    strides[dim] = stride;
    stride *= call.sizes[dim];
  }
  return strides;
}

}  // namespace

ReductionPlan::ReductionPlan(const FormulaCall& call, bool has_element_loop)
    : kept(call.sizes, ~call.reduced_dims), reduced(call.sizes, call.reduced_dims) {
  for (const Tensor* input : call.inputs) {
    kept.add_operand(*input);
    reduced.add_operand(*input);
  }
  kept.add_operand(call.sizes, output_strides(call));
  kept.simplify();
  reduced.simplify();

  totals = choose_totals();
  direct = !has_element_loop && is_accessible(call.inputs[0]->dtype(), call.compute) &&
           columns().strides[0] == 1 && (totals != TileTotals::One || columns().size >= kShortLoop);
  choose_tile(call);
  choose_parts();
}

TileTotals ReductionPlan::choose_totals() {
  const bool few_kept = kept[0].size < kShortLoop;
  const bool few_reduced = reduced[0].size < kShortLoop;
  if (kept[0].size == 1 || (few_kept && few_reduced && reduced.numel() >= kSmallTile)) {
    reduced.choose_rows();
    return TileTotals::One;
  }
  if (few_kept && few_reduced) kept.lead_with_longest();
  if (few_reduced) return TileTotals::EachColumn;
  if (few_kept) return TileTotals::EachRow;
  return reduced.is_inside(kept[0], reduced[0]) ? TileTotals::EachColumn : TileTotals::EachRow;
}

void ReductionPlan::choose_tile(const FormulaCall& call) {
  const auto accumulators = static_cast<int64_t>(call.reductions.size());
  const int64_t room = kValueBytes / (accumulators * element_size(call.compute));
  const int64_t capacity = direct ? kParallelGrain : std::min(TileLoop::capacity(call), room);
  if (totals == TileTotals::One) {
    step = fit_tile(reduced, capacity);
    return;
  }

  const int64_t outputs = std::min({kept[0].size, kMaxBlock, kMaxTotals / accumulators});
  const int64_t min_rows = reduced.is_transposed(columns(), rows()) ? square_rows(capacity) : 1;
  if (totals == TileTotals::EachRow) {
    const TileShape shape = fit_tile({reduced[0].size, outputs}, capacity, min_rows);
    block_size = shape.rows;
    step = {shape.columns, 1};
  } else {
    const TileShape shape =
        fit_tile({outputs, reduced[0].size}, capacity, std::max(min_rows, kMinColumnRows));
    block_size = shape.columns;
    step = {shape.rows, 1};
  }
}

void ReductionPlan::choose_parts() {
  const int64_t depth = reduced.numel();
  if (depth * block_size < 2 * kParallelGrain) return;
  const int64_t wanted = kWantedPieces / Tiling(kept, {block_size, 1}).count();
  const int64_t possible = std::min(
      {Tiling(reduced, step).count(), depth / kMinPartDepth, depth * block_size / kParallelGrain});
  parts = std::max<int64_t>(std::min(wanted, possible), 1);
}

}  // namespace opsmith::cpu
