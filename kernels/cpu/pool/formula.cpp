// Runs a window formula a tile at a time: its elements are computed once into the cache, each of
// its reductions folds them there, and the totals become the result.
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/parallel.h>
#include <opsmith/kernels/common/formula_windows.h>
#include <opsmith/kernels/common/gemm_geometry.h>
#include <opsmith/kernels/cpu/engine/bound_loop.h>
#include <opsmith/kernels/cpu/engine/engine.h>
#include <opsmith/kernels/cpu/pool/tile_folder.h>

#include <atomic>
#include <deque>

namespace opsmith::cpu {
namespace {

using detail::FormulaCall;
using detail::Reduction;

WindowOp fold_for(Reduction reduction, bool counts_padding) {
  if (reduction == Reduction::Max)
    return {.fold = Fold::Maximum, .neutral = lowest_value(DType::Float64)};
  return {.fold = Fold::Mean,
          .divisor = reduction == Reduction::Sum ? 1 : 0,
          .counts_padding = counts_padding};
}

size_t count_of(const Box& box) {
  return box[0].size() * box[1].size() * box[2].size() * box[3].size();
}

bool is_laid_out_like(const BoxView<const void>& view, const BoxView<const void>& buffer) {
  for (size_t dim = 0; dim < view.box.size(); ++dim) {
    if (view.box[dim].size() > 1 && view.strides[dim] != buffer.strides[dim]) return false;
  }
  return view.dtype == buffer.dtype;
}

/// What the threads share. The folds all compute in one dtype, and so have the same tiles.
struct Job {
  Job(const FormulaCall& formula_call, const Loops& formula_loops)
      : call(formula_call), loops(formula_loops), compute(call.compute) {
    const PoolGeometry& geometry = call.windows->geometry;
    out = as_volumes(call.output, geometry.spatial_dims());
    for (const Tensor* input : call.inputs) {
      const Dims strides = broadcast_strides(input->sizes(), input->strides(), call.sizes.size());
      inputs.push_back(as_volumes(make_view(*input, call.sizes, strides), geometry.spatial_dims()));
    }
    for (const Reduction reduction : call.reductions) {
      ops.push_back(fold_for(reduction, call.windows->counts_padding));
      compute = window_dtype(ops.back().fold, compute, geometry);
    }
    for (const WindowOp& op : ops) {
      plans.emplace_back(out, inputs[0], compute, geometry, op);
    }
  }

  const FormulaCall& call;
  const Loops& loops;
  DType compute;
  Tensor out;
  std::vector<Tensor> inputs;
  std::vector<WindowOp> ops;
  std::deque<WindowPlan> plans;
};

/// One thread's buffers.
class TileRunner {
 public:
  explicit TileRunner(const Job& job)
      : job_(job), inputs_(job.inputs.size()), elements_(job.ops.size()), totals_(job.ops.size()) {
    for (const WindowPlan& plan : job.plans) {
      folders_.emplace_back(plan);
    }
  }

  /// Returns the formula's fault bits.
  uint32_t run(const WindowPlan::Tile& tile, const BoxView<void>& out) {
    BoxView<const void> elements[kMaxLoopOutputs];
    const uint32_t faults = compute_elements(tile, elements);

    const bool is_double = job_.compute == DType::Float64;
    BoundLoop finish(is_double ? job_.loops.finish_float64 : job_.loops.finish_float32,
                     job_.compute, totals_.size(), 1, job_.call.scalars);
    const BoxView<void> buffer = hold(result_, out.box);
    const BoxView<void> result = is_laid_out_like(out, buffer) ? out : buffer;
    for (size_t k = 0; k < totals_.size(); ++k) {
      const BoxView<void> total = finish.loop != nullptr ? hold(totals_[k], out.box) : result;
      folders_[k].fold(total, elements[k]);
      finish.arguments.inputs[k] = {total.data, Access::Native};
    }
    finish.arguments.outputs[0] = {result.data, Access::Native};
    if (finish.loop != nullptr) finish.run(count_of(out.box));
    if (result.data != out.data) copy_box(out, result);
    return faults;
  }

 private:
  BoxView<void> hold(BoxBuffer& buffer, const Box& box) const {
    return buffer.hold(box, job_.compute, job_.plans[0].lanes());
  }

  BoxView<const void> load(const WindowPlan::Tile& tile, size_t index) {
    const Tensor& input = job_.inputs[index];
    const BoxView<const void> view = view_of(input.data(), input, tile.image, tile.inputs);
    const BoxView<void> buffer = hold(inputs_[index], tile.inputs);
    if (is_laid_out_like(view, buffer)) return {view.data, view.dtype, view.box, buffer.strides};
    copy_box(buffer, view);
    return buffer;
  }

  uint32_t compute_elements(const WindowPlan::Tile& tile, BoxView<const void>* elements) {
    BoundLoop loop(element_loop(job_.loops, job_.compute), job_.compute, inputs_.size(),
                   elements_.size(), job_.call.scalars);
    if (loop.loop == nullptr) {
      elements[0] = load(tile, 0);
      return 0;
    }
    for (size_t k = 0; k < inputs_.size(); ++k) {
      loop.arguments.inputs[k] = {const_cast<void*>(load(tile, k).data), Access::Native};
    }
    for (size_t k = 0; k < elements_.size(); ++k) {
      const BoxView<void> buffer = hold(elements_[k], tile.inputs);
      loop.arguments.outputs[k] = {buffer.data, Access::Native};
      elements[k] = buffer;
    }
    const size_t count = count_of(tile.inputs);  // 0 where the windows hold only padding
    return count > 0 ? loop.run(count) : 0;
  }

  const Job& job_;
  std::vector<BoxBuffer> inputs_;
  std::vector<BoxBuffer> elements_;
  std::vector<BoxBuffer> totals_;
  BoxBuffer result_;
  std::deque<TileFolder> folders_;
};

}  // namespace

uint32_t run_windows(const FormulaCall& call, const Loops& loops) {
  const Job job(call, loops);
  const WindowPlan& plan = job.plans[0];
  void* const out_data = job.out.mutable_data();
  std::atomic<uint32_t> faults = 0;
  parallel_for(plan.tiles(), plan.grain(), [&](int64_t begin, int64_t end) {
    TileRunner runner(job);
    for (int64_t index = begin; index < end; ++index) {
      const WindowPlan::Tile tile = plan.tile(index);
      const uint32_t found = runner.run(tile, view_of(out_data, job.out, tile.image, tile.outputs));
      if (found != 0) faults |= found;
    }
  });
  return faults;
}

}  // namespace opsmith::cpu
