// Shape rules of the ops that rescale a tensor by its own statistics. As in PyTorch, their results
// are contiguous.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>

namespace opsmith::infer {
namespace {

constexpr DTypeSet kComputedInFloat32{DType::Float16, DType::BFloat16, DType::Float32};

void check_parameter(const char* name, OptionalTensor parameter, IntList sizes,
                     const Tensor& input) {
  if (!parameter) return;
  check_sizes(name, *parameter, sizes);
  if (kComputedInFloat32.contains(input.dtype())) {
    check_dtype(name, *parameter, kComputedInFloat32);
  } else {
    check_same_dtype(name, *parameter, "input", input);
  }
}

}  // namespace

TensorSpec softmax(const Tensor& self, int64_t dim, std::optional<DType> dtype) {
  wrap_dim(dim, self.dim());
  return {self.sizes(), dtype.value_or(self.dtype())};
}

TensorSpec layer_norm(const Tensor& input, IntList normalized_shape, OptionalTensor weight,
                      OptionalTensor bias) {
  const IntList sizes = input.sizes();
  const size_t rank = normalized_shape.size();
  if (rank == 0) throw ValueError("normalized_shape must hold at least one size, but is empty");
  if (rank > sizes.size() || sizes.last(rank) != normalized_shape) {
    throw ValueError("input must end in the sizes ", normalized_shape,
                     " of normalized_shape, but has ", sizes);
  }
  check_parameter("weight", weight, normalized_shape, input);
  check_parameter("bias", bias, normalized_shape, input);
  return {sizes, input.dtype()};
}

}  // namespace opsmith::infer
