#include "targets.h"

#include <opsmith/core/parallel.h>
#include <opsmith/kernels/cpu/simd/targets.h>

#include <hwy/targets.h>

#include <cstring>

namespace opsmith::engine_test {

void OnEachTarget::SetUp() {
  hwy::SetSupportedTargetsForTest(GetParam());
  threads_ = get_num_threads();
  set_num_threads(1);
}

void OnEachTarget::TearDown() {
  hwy::SetSupportedTargetsForTest(0);
  set_num_threads(threads_);
}

std::vector<int64_t> simd_targets() { return hwy::SupportedAndGeneratedTargets(); }

std::string target_name(const testing::TestParamInfo<int64_t>& info) {
  return hwy::TargetName(info.param);
}

void expect_same_bits_on_any_thread_count(const std::function<Tensor()>& call) {
  set_num_threads(1);
  const Tensor alone = call();
  const auto bytes = static_cast<size_t>(alone.numel() * element_size(alone.dtype()));
  for (const int threads : {2, 3, 7}) {
    set_num_threads(threads);
    EXPECT_EQ(std::memcmp(call().data(), alone.data(), bytes), 0) << "on " << threads << " threads";
  }
  set_num_threads(1);
}

}  // namespace opsmith::engine_test
