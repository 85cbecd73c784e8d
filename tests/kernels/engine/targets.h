// Runs a test on each SIMD target, and with several numbers of threads.
#pragma once

#include <gtest/gtest.h>
#include <opsmith/core/tensor.h>

#include <functional>

namespace opsmith::engine_test {

class OnEachTarget : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  int threads_ = 1;
};

/// The targets that were built and that this machine supports.
std::vector<int64_t> simd_targets();
std::string target_name(const testing::TestParamInfo<int64_t>& info);

/// `call` gives the same bits on 1, 2, 3 and 7 threads. Its result must be dense.
void expect_same_bits_on_any_thread_count(const std::function<Tensor()>& call);

}  // namespace opsmith::engine_test
