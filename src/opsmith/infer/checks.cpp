#include <opsmith/infer/checks.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace opsmith::infer {
namespace {

template <class T>
bool fits(Scalar value) {
  const auto real = value.to<double>();
  if constexpr (std::same_as<T, bool> || std::same_as<T, double>) {
    return true;
  } else if constexpr (std::same_as<T, Float16>) {
    return !std::isfinite(real) || std::abs(real) <= 0x1.ffcp15;
  } else if constexpr (std::same_as<T, BFloat16>) {
    return !std::isfinite(real) || std::abs(real) <= 0x1.fep127;
  } else if constexpr (std::same_as<T, float>) {
    return !std::isfinite(real) || std::abs(real) <= std::numeric_limits<float>::max();
  } else {
    constexpr int64_t kLowest{std::numeric_limits<T>::lowest()};
    constexpr int64_t kHighest{std::numeric_limits<T>::max()};
    if (value.is_floating()) {
      return real >= static_cast<double>(kLowest) && real < static_cast<double>(kHighest) + 1;
    }
    const auto integer = value.to<int64_t>();
    return integer >= (std::is_signed_v<T> ? kLowest : -kHighest) && integer <= kHighest;
  }
}

}  // namespace

void checks_detail::throw_wrong_rank(const char* name, const Tensor& tensor, int64_t lowest,
                                     int64_t highest) {
  std::string wanted = detail::concat(lowest, "-d");
  if (lowest != highest) {
    const bool unbounded = highest >= static_cast<int64_t>(kMaxRank);
    wanted = unbounded ? "at least " + wanted : detail::concat(wanted, " to ", highest, "-d");
  }
  throw ValueError(name, " must be ", wanted, ", but has sizes ", tensor.sizes());
}

void checks_detail::throw_wrong_sizes(const char* name, const Tensor& tensor, IntList sizes) {
  throw ValueError(name, " must have sizes ", sizes, ", but has ", tensor.sizes());
}

void checks_detail::throw_wrong_dtype(const char* name, const Tensor& tensor, DTypeSet dtypes) {
  throw TypeError(name, " must be ", dtypes, ", but is ", tensor.dtype());
}

void checks_detail::throw_other_sizes(const char* name, const Tensor& tensor,
                                      const char* model_name, const Tensor& model) {
  throw ValueError(name, " must have sizes ", model.sizes(), " like ", model_name, ", but has ",
                   tensor.sizes());
}

void checks_detail::throw_other_dtype(const char* name, const Tensor& tensor,
                                      const char* model_name, const Tensor& model) {
  throw TypeError(name, " must be ", model.dtype(), " like ", model_name, ", but is ",
                  tensor.dtype());
}

void check_broadcasts_to(const char* name, const Tensor& tensor, const char* target,
                         IntList sizes) {
  const IntList own = tensor.sizes();
  const auto expands = [](int64_t from, int64_t to) { return from == to || from == 1; };
  if (own.size() > sizes.size() || !std::ranges::equal(own, sizes.last(own.size()), expands)) {
    throw ValueError(name, " must broadcast to the sizes ", sizes, " of ", target, ", but has ",
                     own);
  }
}

Dims broadcast_sizes(const char* left_name, IntList left, const char* right_name, IntList right) {
  Dims sizes = Dims::filled(std::max(left.size(), right.size()), 1);
  for (size_t back = 1; back <= sizes.size(); ++back) {
    const int64_t a = back <= left.size() ? left[left.size() - back] : 1;
    const int64_t b = back <= right.size() ? right[right.size() - back] : 1;
    if (a != b && a != 1 && b != 1) {
      throw ValueError("cannot broadcast ", left_name, " ", left, " with ", right_name, " ", right,
                       ": the sizes ", a, " and ", b, " differ");
    }
    sizes[sizes.size() - back] = a == 1 ? b : a;
  }
  return sizes;
}

void check_fits(const char* name, Scalar value, DType dtype) {
  if (!visit_dtype(dtype, [&](auto tag) { return fits<typename decltype(tag)::type>(value); })) {
    throw ValueError(name, " must be in the range of ", dtype, ", but is ", value);
  }
}

uint32_t dim_mask(const char* name, IntList dims, int64_t rank) {
  uint32_t mask = 0;
  for (const int64_t dim : dims) {
    const int64_t index = wrap_dim(dim, rank, name);
    if ((mask >> index & 1U) != 0) {
      throw ValueError(name, " must not repeat a dimension, but ", dims, " has dimension ", index,
                       " twice");
    }
    mask |= 1U << index;
  }
  return mask;
}

}  // namespace opsmith::infer
