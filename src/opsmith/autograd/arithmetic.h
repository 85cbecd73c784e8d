// The arithmetic that autograd itself does on tensors. It is defined in kernels/composite, so that
// the runtime names no op.
#pragma once

#include <opsmith/infer/formula_call.h>

namespace opsmith::detail::arithmetic {

Tensor filled(IntList sizes, Scalar value, DType dtype, Device device);
Tensor copy(const Tensor& tensor);
Tensor broadcast(const Tensor& tensor, IntList sizes);
Tensor scale(const Tensor& tensor, double factor);
Tensor multiply(const Tensor& left, const Tensor& right);
Tensor add(const Tensor& left, const Tensor& right);
void add_to(const Tensor& total, const Tensor& term);

/// Undoes a broadcast from `sizes`. The sums are rounded once, to `dtype` or a wider type.
Tensor sum_to(const Tensor& tensor, IntList sizes, DType dtype);

/// The reduction of `elements` over `dims`, which are kept.
Tensor total(Reduction reduction, const Tensor& elements, IntList dims);

/// The derivative of a product or an extreme by each of its elements. Ties share theirs evenly.
Tensor partials(Reduction reduction, const Tensor& elements, IntList dims);

/// The sum, mean or maximum of each window of `elements`.
Tensor total(Reduction reduction, const Tensor& elements, const WindowArguments& window);

/// The gradients of elements of `sizes`, given those of their windows' totals. A maximum reads
/// `elements`, and gives all to the first largest.
Tensor share_out(Reduction reduction, const Tensor& gradient, const Tensor& elements, IntList sizes,
                 const WindowArguments& window);

}  // namespace opsmith::detail::arithmetic
