// What a user's formula may ask of the engines, but no built-in op does. The loops here are built
// for the baseline target alone, so they also show that an engine can run another target's loops.
#include <opsmith/kernels/cpu/engine/engine.h>
#include <opsmith/kernels/cpu/engine/loop-inl.h>
#include <opsmith/kernels/cpu/simd/math/basic-inl.h>

#include <algorithm>
#include <numeric>

#include "operands.h"
#include "targets.h"

namespace opsmith::engine_test {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::HWY_NAMESPACE::run_loop;
using detail::Reduction;

using FormulaCall = OnEachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, FormulaCall, testing::ValuesIn(simd_targets()), target_name);

/// Each output is the sum of input `k` times `k + 1`, plus the scalar.
template <size_t kInputCount, size_t kOutputCount>
struct WeightedSum {
  static constexpr size_t kInputs = kInputCount, kScalars = 1, kOutputs = kOutputCount;

  template <class D, class V>
  static HWY_INLINE HWY_ATTR void eval(D d, const V* in, const V* scalar, V* out,
                                       uint32_t& /*faults*/) {
    V total = scalar[0];
    for (size_t k = 0; k != kInputs; ++k) {
      const V weight = hn::Set(d, static_cast<hn::TFromD<D>>(k + 1));
      total = hn::Add(total, cpu::HWY_NAMESPACE::math::mul(d, in[k], weight));
    }
    std::fill_n(out, kOutputs, total);
  }
};

constexpr detail::Formula kFormula;

Tensor reduce(const Tensor& x, uint32_t dims, List<Reduction> reductions, const cpu::Loops& loops,
              List<Scalar> scalars = {}) {
  int64_t outputs = 1;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if ((dims >> dim & 1U) == 0) outputs *= x.size(dim);
  }
  const bool real = is_floating(x.dtype());
  const DType wide = real ? DType::Float64 : DType::Int64;
  const DType compute = real && x.dtype() != DType::Float64 ? DType::Float32 : wide;
  Tensor out = guarded({outputs}, wide);
  cpu::run_reduction({kFormula, compute, x.sizes(), {&x}, scalars, out, reductions, dims}, loops);
  return out;
}

TEST_P(FormulaCall, MayHaveSixteenInputs) {
  const cpu::Loops loops{.float64 = run_loop<WeightedSum<16, 1>, double>};
  Random random;
  for (int round = 0; round < 20; ++round) {
    const Sizes sizes = random_sizes(random, 5000);
    const Tensor out = guarded(sizes, DType::Float32, random_layout(random, sizes.size()));
    Tensor inputs[16];
    const Tensor* pointers[16];
    Values expected(out.numel(), 0.5);
    for (size_t k = 0; k < 16; ++k) {
      inputs[k] = random_operand(random, sizes, kDTypes[k % kNumDTypes]);
      pointers[k] = &inputs[k];
      const Values values = values_of(inputs[k], sizes);
      for (size_t i = 0; i < values.size(); ++i) {
        expected[i] += values[i] * static_cast<double>(k + 1);
      }
    }
    cpu::run_pointwise({kFormula, DType::Float64, sizes, pointers, {0.5}, out}, loops);
    ASSERT_TRUE(holds(out, expected));
    ASSERT_TRUE(guards_hold(out));
  }
}

TEST_P(FormulaCall, MayHaveNoInputs) {
  const cpu::Loops loops{.int32 = run_loop<WeightedSum<0, 1>, int32_t>};
  for (const bool flat : {false, true}) {
    const Tensor out = guarded({5, 9}, DType::Int32);
    cpu::run_pointwise({kFormula, DType::Int32, out.sizes(), {}, {7}, out, {}, 0, flat}, loops);
    EXPECT_TRUE(holds(out, Values(45, 7)));
  }
}

TEST_P(FormulaCall, TakesProductsAndExtremesOfAnyLayoutAndDtype) {
  Random random;
  for (int round = 0; round < 150; ++round) {
    const Sizes sizes = random_sizes(random, round % 7 == 0 ? 100000 : 10000);
    const DType dtype = kDTypes[2 + round % (kNumDTypes - 2)];
    const Tensor x = guarded(sizes, dtype, random_layout(random, sizes.size()));
    const uint32_t dims = random() % (1U << sizes.size());
    SCOPED_TRACE(layout_of(x) + std::to_string(dims));

    // The values have one sign in turn, so that a wrong identity would show.
    const int low = round % 3 == 0 ? -120 : 1;
    Values largest;
    Values smallest;
    for (const Values& values :
         group(values_of(with_integers(x, random, low, low + 119)), sizes, dims)) {
      largest.push_back(*std::max_element(values.begin(), values.end()));
      smallest.push_back(*std::min_element(values.begin(), values.end()));
    }
    ASSERT_TRUE(holds(reduce(x, dims, {Reduction::Max}, {}), largest));
    ASSERT_TRUE(holds(reduce(x, dims, {Reduction::Min}, {}), smallest));

    assign(x, [&](int64_t i) { return i < 20 ? 2 : (random() % 2 == 0 ? 1 : -1); });
    Values products;
    for (const Values& values : group(values_of(x), sizes, dims)) {
      products.push_back(std::accumulate(values.begin(), values.end(), 1.0, std::multiplies()));
    }
    ASSERT_TRUE(holds(reduce(x, dims, {Reduction::Prod}, {}), products));
  }
}

TEST_P(FormulaCall, FinishesEightAccumulatorsFromOnePass) {
  using Spread = WeightedSum<1, 8>;
  using Finish = WeightedSum<8, 1>;
  const cpu::Loops loops{.float32 = run_loop<Spread, float>,
                         .int64 = run_loop<Spread, int64_t>,
                         .finish_float64 = run_loop<Finish, double>,
                         .finish_int64 = run_loop<Finish, int64_t>};
  using enum Reduction;
  Random random;
  for (int round = 0; round < 100; ++round) {
    const Sizes sizes = random_sizes(random, round % 3 == 0 ? 100000 : 10000);
    const DType dtype = round % 2 == 0 ? DType::Float32 : DType::Int16;
    const Tensor x =
        with_integers(guarded(sizes, dtype, random_layout(random, sizes.size())), random, -99, 99);
    const uint32_t dims = random() % (1U << sizes.size());

    Values expected;
    for (const Values& values : group(values_of(x), sizes, dims)) {
      const double total = std::accumulate(values.begin(), values.end(), 0.0) +
                           5 * static_cast<double>(values.size());
      const auto [low, high] = std::minmax_element(values.begin(), values.end());
      expected.push_back((1 + 4 + 7) * total + (2 + 5 + 8) * (*high + 5) + (3 + 6) * (*low + 5) +
                         5);
    }
    const Tensor result = reduce(x, dims, {Sum, Max, Min, Sum, Max, Min, Sum, Max}, loops, {5});
    ASSERT_TRUE(holds(result, expected)) << layout_of(x) << dims;
    ASSERT_TRUE(guards_hold(result));
  }
}

}  // namespace
}  // namespace opsmith::engine_test
