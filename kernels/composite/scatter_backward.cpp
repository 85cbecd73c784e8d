// The gradients of the scatters, which are gathers and further scatters.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/scatter.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {
namespace {

/// A value for each element of `self`, and one for each element of `src` that has an index.
struct Terms {
  Tensor own;
  Tensor scattered;
};

/// Which terms meet in which place of the result.
struct Meetings {
  int64_t dim;
  const Tensor& index;
  bool include_self;

  Tensor reduce(const Terms& terms, std::string_view name) const {
    return opsmith::scatter_reduce(terms.own, dim, index, terms.scattered, name, include_self);
  }

  /// Gives each term the value of its place.
  Terms spread(const Tensor& places) const { return {places, opsmith::gather(places, dim, index)}; }
};

/// Applies `function` to the own parts of the arguments, and to their scattered parts.
template <class Function, class... Parts>
Terms each(const Function& function, const Parts&... terms) {
  return {function(terms.own...), function(terms.scattered...)};
}

Tensor repeated(Scalar value, IntList sizes, DType dtype, Device device) {
  return opsmith::expand(opsmith::full({}, value, dtype, device), sizes);
}

/// The terms that `takes_part` marks with a 1 share the gradient of their place evenly.
Terms share_evenly(const Meetings& meetings, const Tensor& grad, const Terms& takes_part) {
  const Terms shares = meetings.spread(opsmith::div(grad, meetings.reduce(takes_part, "sum")));
  return each([](const Tensor& a, const Tensor& b) { return opsmith::mul(a, b); }, shares,
              takes_part);
}

/// A factor gets the product of the others. Zeros are counted apart, so that none is divided by.
Terms product_gradients(const Meetings& meetings, const Tensor& grad, const Terms& terms) {
  const Terms zeros =
      each([](const Tensor& t) { return opsmith::eq(t, 0).to(DType::Float64); }, terms);
  const Terms factors =
      each([](const Tensor& t, const Tensor& zero) { return opsmith::add(t, zero); }, terms, zeros);
  const auto of_others = [](const Tensor& product, const Tensor& all_zeros, const Tensor& factor,
                            const Tensor& zero) {
    return opsmith::masked_fill(opsmith::div(product, factor), opsmith::gt(all_zeros, zero), 0);
  };
  return each(of_others, meetings.spread(opsmith::mul(meetings.reduce(factors, "prod"), grad)),
              meetings.spread(meetings.reduce(zeros, "sum")), factors, zeros);
}

Terms gradients_of(const Meetings& meetings, const Tensor& grad, const Terms& terms,
                   std::string_view reduce) {
  const ScatterFold fold = fold_named(reduce);
  if (fold == ScatterFold::Sum) return meetings.spread(grad);
  if (fold == ScatterFold::Product) return product_gradients(meetings, grad, terms);
  const DType wide = promote_types(grad.dtype(), DType::Float32);
  if (fold == ScatterFold::Mean) {
    const auto ones = [&](const Tensor& t) { return repeated(1, t.sizes(), wide, t.device()); };
    return meetings.spread(opsmith::div(grad, meetings.reduce(each(ones, terms), "sum")));
  }
  const auto equal = [&](const Tensor& a, const Tensor& b) { return opsmith::eq(a, b).to(wide); };
  return share_evenly(meetings, grad,
                      each(equal, terms, meetings.spread(meetings.reduce(terms, reduce))));
}

/// Whether a later term of a plain scatter into `places` has the same index.
Tensor is_overwritten(const Tensor& places, int64_t dim, const Tensor& index) {
  Dims strides = Dims::filled(index.dim(), 0);
  if (index.dim() > 0) strides[wrap_dim(dim, index.dim())] = 1;
  const Tensor positions = make_view(opsmith::arange(index.size(dim), DType::Int64, index.device()),
                                     index.sizes(), strides);
  const Tensor last = opsmith::scatter(repeated(0, places.sizes(), DType::Int64, index.device()),
                                       dim, index, positions);
  return opsmith::ne(opsmith::gather(last, dim, index), positions);
}

/// Adds zeros for the part of a `src` of `size` that has no index.
Tensor padded_to(IntList size, const Tensor& part) {
  if (part.sizes() == size) return part;
  Tensor whole = opsmith::zeros(size, part.dtype(), part.device());
  if (part.numel() != 0) part_under(part, whole).copy_(part);
  return whole;
}

}  // namespace

Tensor scatter_backward(const Tensor& grad, IntList size, int64_t dim, const Tensor& index,
                        bool overwrites) {
  infer::scatter(grad, dim, index, allocate(size, grad.dtype(), kMeta));
  const Tensor part = opsmith::gather(grad, dim, index);
  if (!overwrites || index.numel() == 0) return padded_to(size, part);
  return padded_to(size, opsmith::masked_fill(part, is_overwritten(grad, dim, index), 0));
}

std::tuple<Tensor, Tensor> scatter_reduce_backward(const Tensor& grad, const Tensor& self,
                                                   int64_t dim, const Tensor& index,
                                                   const Tensor& src, std::string_view reduce,
                                                   bool include_self) {
  infer::scatter(self, dim, index, src);
  infer::check_same_sizes("grad", grad, "self", self);
  if (index.numel() == 0) return {grad, opsmith::zeros_like(src)};
  const Terms terms{self.rename({}), part_under(index, src.rename({}))};
  const Terms gradients = gradients_of({dim, index, include_self}, grad, terms, reduce);
  return {include_self ? gradients.own : opsmith::scatter(gradients.own, dim, index, 0),
          padded_to(src.sizes(), gradients.scattered)};
}

}  // namespace opsmith::any_backend
