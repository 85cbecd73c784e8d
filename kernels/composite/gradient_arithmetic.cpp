// A selective build without gradients must not keep ops for this file's sake.
#define OPSMITH_FOR_GRADIENTS

#include <opsmith/autograd/arithmetic.h>
#include <opsmith/ops.h>

#include <algorithm>

namespace opsmith::detail::arithmetic {
namespace {

std::optional<int64_t> divisor_of(Reduction reduction) {
  return reduction == Reduction::Sum ? std::optional<int64_t>(1) : std::nullopt;
}

}  // namespace

Tensor filled(IntList sizes, Scalar value, DType dtype, Device device) {
  return full(sizes, value, dtype, device);
}

Tensor copy(const Tensor& tensor) { return to(tensor, tensor.dtype(), false, /*copy=*/true); }

Tensor broadcast(const Tensor& tensor, IntList sizes) {
  return tensor.sizes() == sizes ? tensor : expand(tensor, sizes);
}

Tensor scale(const Tensor& tensor, double factor) {
  return factor == 1 ? tensor : mul(tensor, factor);
}

Tensor multiply(const Tensor& left, const Tensor& right) { return mul(left, right); }

Tensor add(const Tensor& left, const Tensor& right) { return opsmith::add(left, right); }

void add_to(const Tensor& total, const Tensor& term) { add_(total, term); }

Tensor sum_to(const Tensor& tensor, IntList sizes, DType dtype) {
  const int64_t added = tensor.dim() - std::ssize(sizes);
  Dims dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if ((dim < added || sizes[dim - added] == 1) && tensor.size(dim) != 1) dims.push_back(dim);
  }
  if (dims.empty()) return tensor.sizes() == sizes ? tensor : reshape(tensor, sizes);
  return view(sum(tensor, dims, true, promote_types(tensor.dtype(), dtype)), sizes);
}

Tensor total(Reduction reduction, const Tensor& elements, IntList dims) {
  if (dims.empty()) return elements;
  switch (reduction) {
    case Reduction::Sum:
      return sum(elements, dims, true);
    case Reduction::Mean:
      return mean(elements, dims, true);
    case Reduction::Max:
      return amax(elements, dims, true);
    case Reduction::Min:
      return amin(elements, dims, true);
    case Reduction::Prod:
      break;
  }
  // Empty dimensions come last, since the others may be too long to be filled with ones.
  Tensor product = elements;
  for (const bool empty : {false, true}) {
    for (const int64_t dim : dims) {
      if ((elements.size(dim) == 0) == empty) product = prod(product, dim, true);
    }
  }
  return product;
}

Tensor partials(Reduction reduction, const Tensor& elements, IntList dims) {
  const auto count = [&](const Tensor& mask) {
    return total(Reduction::Sum, mask.to(elements.dtype()), dims);
  };
  if (reduction != Reduction::Prod) {
    const Tensor chosen = (elements == total(reduction, elements, dims)) | isnan(elements);
    return chosen / count(chosen);
  }
  // The product of the others: zeros are left out of it, and counted instead.
  const Tensor is_zero = elements == 0;
  const Tensor factors = where(is_zero, 1, elements);
  return where(count(is_zero) == is_zero, total(reduction, factors, dims) / factors, 0);
}

Tensor total(Reduction reduction, const Tensor& elements, const WindowArguments& window) {
  const auto& [dims, kernel_size, stride, padding, dilation, ceil_mode, counts_padding] = window;
  if (reduction == Reduction::Max) {
    return _max_pool(elements, dims, kernel_size, stride, padding, dilation, ceil_mode);
  }
  return _avg_pool(elements, dims, kernel_size, stride, padding, dilation, ceil_mode,
                   counts_padding, divisor_of(reduction));
}

Tensor share_out(Reduction reduction, const Tensor& gradient, const Tensor& elements, IntList sizes,
                 const WindowArguments& window) {
  const auto& [dims, kernel_size, stride, padding, dilation, ceil_mode, counts_padding] = window;
  if (reduction == Reduction::Max) {
    return _max_pool_backward(gradient.to(elements.dtype()), elements, dims, kernel_size, stride,
                              padding, dilation, ceil_mode);
  }
  return _avg_pool_backward(gradient, sizes, dims, kernel_size, stride, padding, dilation,
                            ceil_mode, counts_padding, divisor_of(reduction));
}

}  // namespace opsmith::detail::arithmetic
