#include <opsmith/core/parallel.h>
#include <opsmith/kernels/cpu/engine/engine.h>
#include <opsmith/kernels/cpu/engine/tile_loop.h>

#include <atomic>

namespace opsmith::cpu {
namespace {

using detail::FormulaCall;

/// Whether one run of the loop can cover the call, with no buffers.
bool is_one_run(const FormulaCall& call) {
  if (!call.flat || !is_accessible(call.output.dtype(), call.compute)) return false;
  for (const Tensor* input : call.inputs) {
    if (!is_accessible(input->dtype(), call.compute)) return false;
  }
  return true;
}

LoopOperand operand_at(const Tensor& tensor, int64_t start) {
  return {static_cast<char*>(tensor.impl().data) + start * element_size(tensor.dtype()),
          access_to(tensor.dtype())};
}

[[gnu::always_inline]] inline uint32_t run_range(const FormulaCall& call, Loop loop, int64_t begin,
                                                 int64_t end) {
  BoundLoop bound(loop, call.compute, call.inputs.size(), 1, call.scalars);
  for (size_t k = 0; k < call.inputs.size(); ++k) {
    bound.arguments.inputs[k] = operand_at(*call.inputs[k], begin);
  }
  bound.arguments.outputs[0] = operand_at(call.output, begin);
  return bound.run(static_cast<size_t>(end - begin));
}

[[gnu::noinline]] uint32_t run_ranges(const FormulaCall& call, Loop loop) {
  constexpr auto kBlock = static_cast<int64_t>(kMaxLoopStep);
  const int64_t count = call.output.numel();
  const int64_t blocks = count / kBlock;
  std::atomic<uint32_t> faults = 0;
  parallel_for(blocks, kParallelGrain / kBlock, [&](int64_t begin, int64_t end) {
    faults |= run_range(call, loop, begin * kBlock, end == blocks ? count : end * kBlock);
  });
  return faults;
}

[[gnu::noinline]] uint32_t run_tiles(const FormulaCall& call, Loop loop) {
  // The output comes first, so that it is written in memory order.
  LoopNest nest(call.sizes);
  nest.add_operand(call.output);
  for (const Tensor* input : call.inputs) {
    nest.add_operand(*input);
  }
  nest.simplify();
  nest.choose_rows();
  const Tiling tiling(nest, fit_tile(nest, TileLoop::capacity(call)));

  std::atomic<uint32_t> all_faults = 0;
  parallel_for(tiling.count(), tiling.grain(), [&](int64_t begin, int64_t end) {
    TileLoop tile_loop(call, loop, 1);
    uint32_t faults = 0;
    for (int64_t index = begin; index < end; ++index) {
      const Tile tile = tiling[index];
      const auto part = [&](const Tensor& tensor, size_t operand) {
        return tile_of(tensor, operand, nest[0], nest[1], tile.offsets[operand]);
      };
      tile_loop.start(tile);
      for (size_t k = 0; k < call.inputs.size(); ++k) {
        tile_loop.set_input(k, part(*call.inputs[k], k + 1));
      }
      faults |= tile_loop.run({part(call.output, 0)});
    }
    if (faults != 0) all_faults |= faults;
  });
  return all_faults;
}

}  // namespace

uint32_t run_pointwise(const FormulaCall& call, const Loops& loops) {
  const Loop loop = element_loop(loops, call.compute);
  if (!is_one_run(call)) return run_tiles(call, loop);
  const int64_t count = call.output.numel();
  return count < 2 * kParallelGrain ? run_range(call, loop, 0, count) : run_ranges(call, loop);
}

}  // namespace opsmith::cpu
