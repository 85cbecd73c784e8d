#include <opsmith/core/parallel.h>
#include <opsmith/kernels/cpu/pool/tile_folder.h>

#include <limits>
#include <utility>

namespace opsmith::cpu {
namespace {

// The error of a float32 sum grows with its length. Products are added in runs as long as those of
// a matrix product.
constexpr int64_t kLongestFloat32Mean = 256;
constexpr int64_t kLongestFloat32WeightedSum = 1024;

BoxView<const void> residual_of(const WindowOp& op, int64_t image, const Box& box) {
  if (!op.residual) return {};
  return view_of(op.residual->data(), *op.residual, image, box);
}

}  // namespace

Scalar lowest_value(DType dtype) {
  if (is_floating(dtype)) return -std::numeric_limits<double>::infinity();
  return dtype == DType::UInt8 ? 0 : INT64_MIN >> (64 - 8 * element_size(dtype));
}

DType window_dtype(Fold fold, DType dtype, const PoolGeometry& geometry) {
  if (!is_floating(dtype)) {
    return fold == Fold::Maximum && element_size(dtype) <= 2 ? DType::Float32 : DType::Int64;
  }
  const int64_t longest = fold == Fold::Mean ? kLongestFloat32Mean : kLongestFloat32WeightedSum;
  const bool is_long_sum = fold != Fold::Maximum && window_size(geometry) > longest;
  return is_long_sum ? DType::Float64 : promote_types(dtype, DType::Float32);
}

void fold_windows(const Tensor& out, const Tensor& input, const PoolGeometry& geometry,
                  const WindowOp& op) {
  const WindowPlan plan(out, input, input.dtype(), geometry, op);
  const bool has_epilogue = op.residual || op.activation != Activation::None;
  const DType epilogue_dtype = promote_types(out.dtype(), DType::Float32);
  void* const out_data = out.mutable_data();
  parallel_for(plan.tiles(), plan.grain(), [&](int64_t begin, int64_t end) {
    TileFolder folder(plan);
    BoxBuffer results;
    BoxBuffer narrowed;
    for (int64_t index = begin; index < end; ++index) {
      const auto [image, outputs, inputs] = plan.tile(index);
      const BoxView<void> target = view_of(out_data, out, image, outputs);
      const BoxView<const void> source = view_of(input.data(), input, image, inputs);
      if (has_epilogue) {
        BoxView<void> sums = results.hold(outputs, plan.loops().total_dtype, plan.lanes());
        folder.fold(sums, source);
        if (sums.dtype != epilogue_dtype) {
          const BoxView<void> long_sums =
              std::exchange(sums, narrowed.hold(outputs, epilogue_dtype, plan.lanes()));
          copy_box(sums, long_sums);
        }
        finish_box(target, sums, residual_of(op, image, outputs), op.activation);
      } else if (plan.buffers_out()) {
        const auto buffer = results.hold(outputs, plan.loops().element_dtype, plan.lanes());
        folder.fold(buffer, source);
        copy_box(target, buffer);
      } else {
        folder.fold(target, source);
      }
    }
  });
}

}  // namespace opsmith::cpu
