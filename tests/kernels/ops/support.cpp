#include "support.h"

#include <opsmith/kernels/cpu/simd/targets.h>

#include <hwy/targets.h>

#include <cmath>
#include <numeric>
#include <random>

namespace opsmith::test {

Tensor counting(IntList sizes) {
  std::vector<float> values(checked_numel(sizes));
  std::iota(values.begin(), values.end(), 0.0F);
  return tensor<float>(values, sizes);
}

Tensor noise(IntList sizes, DType dtype, double spread, double center) {
  Values values(checked_numel(sizes));
  std::minstd_rand generator(values.size() + 1);
  for (double& value : values) {
    const double unit = static_cast<double>(generator()) / std::minstd_rand::max();
    value = center + spread * (2 * unit - 1);
  }
  return tensor<double>(values, sizes).to(dtype);
}

Tensor flipped(const Tensor& tensor) {
  Dims strides = tensor.strides();
  int64_t offset = 0;
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    offset += (tensor.sizes()[dim] - 1) * strides[dim];
    strides[dim] = -strides[dim];
  }
  return make_view(tensor, tensor.sizes(), strides, offset);
}

std::vector<Tensor> other_layouts(const Tensor& tensor) {
  const IntList sizes = tensor.sizes();
  Dims column_major;
  int64_t stride = 1;
  for (const int64_t size : sizes) {
    column_major.push_back(stride);
    stride *= size;
  }
  Dims pairs = sizes;
  pairs.push_back(2);

  std::vector<Tensor> layouts{allocate(sizes, tensor.dtype(), kCpu, column_major),
                              select(full(pairs, kNan).to(tensor.dtype()), -1, 1),
                              flipped(allocate(sizes, tensor.dtype()))};
  for (const Tensor& layout : layouts) {
    layout.copy_(tensor);
  }
  return layouts;
}

double epsilon(DType dtype) {
  if (dtype == DType::Float16) return 0x1p-10;
  if (dtype == DType::BFloat16) return 0x1p-7;
  return dtype == DType::Float32 ? 0x1p-23 : 0x1p-52;
}

testing::AssertionResult is_close(const Tensor& actual, const Values& expected, double relative,
                                  double absolute) {
  const Values values = values_of(actual);
  if (values.size() != expected.size()) {
    return testing::AssertionFailure() << describe(actual) << " is not " << expected.size();
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const double error = std::abs(values[i] - expected[i]);
    if (std::isnan(expected[i]) ? !std::isnan(values[i])
                                : !(error <= absolute + relative * std::abs(expected[i]))) {
      return testing::AssertionFailure() << "element " << i << " of " << describe(actual) << " is "
                                         << values[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

void expect_meta_agrees(const Tensor& input, const std::function<Tensor(const Tensor&)>& call) {
  const Tensor real = call(input);
  const Tensor meta = call(allocate(input.sizes(), input.dtype(), kMeta, input.strides()));
  EXPECT_TRUE(meta.device().is_meta());
  EXPECT_EQ(meta.sizes(), real.sizes());
  EXPECT_EQ(meta.strides(), real.strides());
  EXPECT_EQ(meta.dtype(), real.dtype());
}

void expect_same_on_any_thread_count(const std::function<Tensor()>& call) {
  const int before = get_num_threads();
  set_num_threads(1);
  const Values serial = values_of(call());
  for (const int count : {2, 3, 7}) {
    set_num_threads(count);
    EXPECT_TRUE(is_close(call(), serial, 0)) << count << " threads";
  }
  set_num_threads(before);
}

void SimdTest::SetUp() { hwy::SetSupportedTargetsForTest(GetParam()); }

void SimdTest::TearDown() { hwy::SetSupportedTargetsForTest(0); }

std::vector<int64_t> simd_targets() { return hwy::SupportedAndGeneratedTargets(); }

std::string simd_target_name(const testing::TestParamInfo<int64_t>& info) {
  return hwy::TargetName(info.param);
}

}  // namespace opsmith::test
