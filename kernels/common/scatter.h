// All the scatters, one_hot and the gradients of the lookups as one kind of scatter.
//
// A place of the result takes its terms in the order of the index, into a total of 64 bits that is
// rounded once. Every method and back end does so, and therefore gives the same bits.
#pragma once

#include <opsmith/core/tensor.h>
#include <opsmith/kernels/common/lookup.h>

#include <limits>
#include <string_view>

namespace opsmith::inline kernel_detail {

/// What a place does with a term. A mean is a sum that is divided at the end.
enum class ScatterFold : uint8_t { Assign, Sum, Mean, Product, Max, Min };

/// By the `reduce` argument of either scatter or scatter_reduce, or "assign".
OPSMITH_API ScatterFold fold_named(std::string_view name);

/// Integers wrap, and a NaN stays.
template <ScatterFold kFold, class T>
constexpr T fold_in(T total, T term) {
  using Wrapping = std::conditional_t<std::integral<T>, uint64_t, T>;
  if constexpr (kFold == ScatterFold::Assign) {
    return term;
  } else if constexpr (kFold == ScatterFold::Sum) {
    return static_cast<T>(static_cast<Wrapping>(total) + static_cast<Wrapping>(term));
  } else if constexpr (kFold == ScatterFold::Product) {
    return static_cast<T>(static_cast<Wrapping>(total) * static_cast<Wrapping>(term));
  } else {
    const T extreme = (kFold == ScatterFold::Max ? term > total : term < total) ? term : total;
    return term == term ? extreme : term;
  }
}

template <class T>
constexpr T fold_in(ScatterFold fold, T total, T term) {
  if (fold == ScatterFold::Sum || fold == ScatterFold::Mean)
    return fold_in<ScatterFold::Sum>(total, term);
  if (fold == ScatterFold::Product) return fold_in<ScatterFold::Product>(total, term);
  if (fold == ScatterFold::Max) return fold_in<ScatterFold::Max>(total, term);
  return fold == ScatterFold::Min ? fold_in<ScatterFold::Min>(total, term) : term;
}

/// What a total starts from if it leaves out the place's own value.
template <class T>
constexpr T identity_of(ScatterFold fold) {
  using Limits = std::numeric_limits<T>;
  if (fold == ScatterFold::Max) return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  if (fold == ScatterFold::Min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return fold == ScatterFold::Product ? 1 : 0;
}

/// A mean of integers is rounded down.
template <class T>
constexpr T mean_of(T sum, int64_t count) {
  if constexpr (std::integral<T>) {
    return sum / count - (sum % count < 0 ? 1 : 0);
  } else {
    return sum / static_cast<T>(count);
  }
}

/// The part of `src` that has the sizes of `index`. A 0-d one is repeated.
OPSMITH_API Tensor part_under(const Tensor& index, const Tensor& src);

/// Checked arguments whose index is not empty, as tensors of one rank that is at least 1.
struct OPSMITH_API Scatter {
  static Scatter of(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
                    const Tensor& src, std::string_view reduce, bool include_self);

  /// Puts the 0-d `one` into `out`, which holds zeros.
  static Scatter of_one_hot(const Tensor& out, const Tensor& classes, const Tensor& one);

  /// The gather that has the same indices, and so the same bad ones.
  Lookup lookup() const;

  bool is_in_place() const { return out.data() == self.data(); }

  /// A line runs along `dim`. It has this many places, and this many terms.
  int64_t length() const { return out.size(dim); }
  int64_t count() const { return index.size(dim); }

  Tensor out;
  Tensor self;  // `out` itself, or apart from it
  Tensor index;
  Tensor src;  // with the sizes of `index`
  int64_t dim;
  ScatterFold fold;
  bool include_self;
  const char* index_name = "index";
};

}  // namespace opsmith::inline kernel_detail
