#include <opsmith/core/overlap.h>

#include <algorithm>
#include <cstdlib>

namespace opsmith::detail {
namespace {

struct AddressRange {
  uintptr_t begin;
  uintptr_t end;
};

AddressRange address_range(const Tensor& tensor) {
  const int64_t width = element_size(tensor.dtype());
  const auto first = reinterpret_cast<uintptr_t>(tensor.impl().data);
  AddressRange range{first, first + width};
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const int64_t reach = (tensor.sizes()[dim] - 1) * tensor.strides()[dim] * width;
    (reach < 0 ? range.begin : range.end) += static_cast<uintptr_t>(reach);
  }
  return range;
}

}  // namespace

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0 || a.device() != b.device()) return false;
  if (a.device().is_meta()) return false;
  const AddressRange first = address_range(a);
  const AddressRange second = address_range(b);
  return first.begin < second.end && second.begin < first.end;
}

bool is_exact_alias(const Tensor& a, const Tensor& b) {
  return a.impl().data == b.impl().data && a.dtype() == b.dtype() && a.sizes() == b.sizes() &&
         a.strides() == b.strides();
}

bool may_overlap_itself(const Tensor& tensor) {
  if (tensor.is_contiguous()) return false;
  Dims order;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.sizes()[dim] > 1) order.push_back(dim);
  }
  const auto step = [&](int64_t dim) { return std::abs(tensor.strides()[dim]); };
  std::ranges::sort(order, {}, step);

  int64_t reach = 0;  // of the faster dimensions, which each step must clear
  for (const int64_t dim : order) {
    if (step(dim) <= reach) return true;
    reach += step(dim) * (tensor.sizes()[dim] - 1);
  }
  return false;
}

}  // namespace opsmith::detail
