// The gradients of the lookups, which all come down to one scatter.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/lookup.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {
namespace {

/// What the forward's shape rule needs of the tensor that was looked up.
Tensor outline(IntList size, const Tensor& grad) { return allocate(size, grad.dtype(), kMeta); }

Tensor add_to_zeros(IntList size, int64_t dim, const Tensor& index, const Tensor& grad) {
  const Tensor zeros = opsmith::expand(opsmith::zeros({}, grad.dtype(), grad.device()), size);
  return opsmith::scatter_add(zeros, dim, index, grad);
}

}  // namespace

Tensor gather_backward(const Tensor& grad, IntList size, int64_t dim, const Tensor& index) {
  infer::check_sizes("grad", grad, infer::gather(outline(size, grad), dim, index).sizes);
  return add_to_zeros(size, dim, index, grad);
}

Tensor index_select_backward(const Tensor& grad, IntList size, int64_t dim, const Tensor& index) {
  infer::check_sizes("grad", grad, infer::index_select(outline(size, grad), dim, index).sizes);
  const Dims strides = Lookup::of_index_select(grad, dim, index).index_strides;
  return add_to_zeros(size, dim, make_view(index, grad.sizes(), strides), grad);
}

Tensor embedding_backward(const Tensor& grad, IntList size, const Tensor& indices,
                          int64_t padding_idx, bool scale_grad_by_freq) {
  infer::check_sizes("grad", grad, infer::embedding(outline(size, grad), indices).sizes);
  if (size[1] == 0) return opsmith::zeros(size, grad.dtype(), grad.device());
  const int64_t count = indices.numel();
  const Tensor index = opsmith::reshape(indices, {count});
  Tensor rows = opsmith::reshape(grad, {count, size[1]});
  // A total may overflow 16 bits where the mean does not.
  if (scale_grad_by_freq) rows = rows.to(promote_types(grad.dtype(), DType::Float32));
  Tensor totals = index_select_backward(rows, size, 0, index);
  if (scale_grad_by_freq) {
    const Tensor ones = opsmith::ones({count, 1}, DType::Float32, grad.device());
    opsmith::div_(totals, opsmith::clamp(index_select_backward(ones, {size[0], 1}, 0, index), 1));
  }
  if (padding_idx >= 0 && padding_idx < size[0]) {
    opsmith::fill_(opsmith::select(totals, 0, padding_idx), 0);
  }
  return totals;
}

}  // namespace opsmith::any_backend
