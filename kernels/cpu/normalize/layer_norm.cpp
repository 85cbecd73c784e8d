// layer_norm: packs its arguments, and spreads the rows over threads.
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/normalize/layer_norm_loops.h>

namespace opsmith::cpu {
namespace {

/// The elements of a weight or bias, packed in `dtype`, or null. `holder` keeps a copy alive.
const void* pack_parameter(OptionalTensor parameter, DType dtype, Tensor& holder) {
  if (!parameter) return nullptr;
  if (parameter->dtype() == dtype && parameter->is_contiguous()) return parameter->data();
  holder = allocate(parameter->sizes(), dtype);
  cpu::copy(holder, *parameter);
  return holder.data();
}

}  // namespace

void layer_norm(const Tensor& out, const Tensor& input, IntList normalized_shape,
                OptionalTensor weight, OptionalTensor bias, double eps) {
  const DType compute_dtype = promote_types(input.dtype(), DType::Float32);
  Tensor weight_copy;
  Tensor bias_copy;
  const LayerNormRows rows{
      .operands = pack_operands(out, input),
      .length = checked_numel(normalized_shape),
      .weight = pack_parameter(weight, compute_dtype, weight_copy),
      .bias = pack_parameter(bias, compute_dtype, bias_copy),
      .eps = eps,
  };
  parallel_for(input.numel() / rows.length, grain_for(rows.length),
               [&](int64_t begin, int64_t end) { layer_norm_rows(rows, begin, end); });
}

}  // namespace opsmith::cpu
