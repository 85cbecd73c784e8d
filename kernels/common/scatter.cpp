#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/common/scatter.h>

namespace opsmith::inline kernel_detail {
namespace {

Tensor at_least_1d(const Tensor& tensor) {
  return tensor.dim() > 0 ? tensor : make_view(tensor, {1}, {1});
}

}  // namespace

ScatterFold fold_named(std::string_view name) {
  if (name == "assign") return ScatterFold::Assign;
  if (name == "sum" || name == "add") return ScatterFold::Sum;
  if (name == "prod" || name == "multiply") return ScatterFold::Product;
  if (name == "mean") return ScatterFold::Mean;
  if (name == "amax") return ScatterFold::Max;
  if (name == "amin") return ScatterFold::Min;
  throw ValueError("reduce must name a reduction, but is \"", name, "\"");
}

Tensor part_under(const Tensor& index, const Tensor& src) {
  if (src.sizes() == index.sizes()) return src;
  const bool has_rank = src.dim() == index.dim();
  return make_view(src, index.sizes(),
                   has_rank ? Dims(src.strides()) : Dims::filled(index.dim(), 0));
}

Scatter Scatter::of(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
                    const Tensor& src, std::string_view reduce, bool include_self) {
  return {.out = at_least_1d(out),
          .self = at_least_1d(self),
          .index = at_least_1d(index),
          .src = at_least_1d(part_under(index, src)),
          .dim = wrap_dim(dim, self.dim()),
          .fold = fold_named(reduce),
          .include_self = include_self};
}

Scatter Scatter::of_one_hot(const Tensor& out, const Tensor& classes, const Tensor& one) {
  Dims sizes = classes.sizes();
  Dims strides = classes.strides();
  sizes.push_back(1);
  strides.push_back(1);
  Scatter scatter = of(out, out, -1, make_view(classes, sizes, strides), one, "assign", true);
  scatter.index_name = "self";
  return scatter;
}

Lookup Scatter::lookup() const {
  Lookup lookup = Lookup::of_gather(self, dim, index);
  lookup.index_name = index_name;
  return lookup;
}

}  // namespace opsmith::inline kernel_detail
