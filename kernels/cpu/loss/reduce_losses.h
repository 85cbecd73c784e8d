// From the losses of single samples to the result of a loss op.
#pragma once

#include <opsmith/core/tensor.h>

#include <functional>

namespace opsmith::cpu {

/// Writes the losses of samples [begin, end), and returns how much they count for in a mean.
using BlockLosses = std::function<double(int64_t begin, int64_t end, double* losses)>;

/// Fills `out` with the losses of all samples, their mean or their sum. `cost` is the work for one
/// sample, in elements. The blocks run on threads, and do not depend on their number.
void reduce_losses(const Tensor& out, int64_t reduction, int64_t samples, int64_t cost,
                   const BlockLosses& block_losses);

/// The sum of `term(i)` over [begin, end), added pairwise.
template <class Term>
double sum_terms(int64_t begin, int64_t end, const Term& term) {
  constexpr int64_t kMaxPlainTerms = 256;
  if (end - begin > kMaxPlainTerms) {
    const int64_t middle = begin + (end - begin) / 2;
    return sum_terms(begin, middle, term) + sum_terms(middle, end, term);
  }
  // Several sums, so that an addition need not wait for the one before.
  constexpr int64_t kWays = 4;
  double sums[kWays] = {};
  for (; begin + kWays <= end; begin += kWays) {
    for (int64_t way = 0; way < kWays; ++way) {
      sums[way] += term(begin + way);
    }
  }
  for (; begin < end; ++begin) {
    sums[0] += term(begin);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace opsmith::cpu
