#include <gtest/gtest.h>
#include <opsmith/opsmith.h>

#include <thread>

namespace opsmith {
namespace {

template <class Work>
std::string record(const Work& work) {
  SelectionRecorder recorder;
  const ObserverScope scope(recorder);
  work();
  return recorder.yaml();
}

TEST(SelectionRecorder, ListsEachOverloadOnceAndInOrder) {
  const Tensor x = ones({2}, DType::Int32);
  const std::string listed = record([&] {
    relu(add(x, x));
    add_(x, x);
  });
  EXPECT_EQ(listed,
            "version: 1\ndtypes: [int32, float32]\ngradients: false\nops:\n"
            "  - add.Tensor\n  - relu\n");
}

TEST(SelectionRecorder, ARunWithoutCallsGivesAnEmptyList) {
  EXPECT_EQ(record([] {}), "version: 1\ndtypes: [float32]\ngradients: false\nops: []\n");
}

TEST(SelectionRecorder, SeesTheDtypeThatAutocastChose) {
  const Tensor x = ones({2, 2});
  const std::string listed = record([&] {
    const Autocast region{DType::BFloat16};
    mm(x, x);
  });
  EXPECT_NE(listed.find("dtypes: [bfloat16, float32]"), std::string::npos) << listed;
}

TEST(SelectionRecorder, AsksForGradientsOnlyIfACallIsRecorded) {
  const Tensor x = ones({2}).requires_grad_();
  EXPECT_NE(record([&] { exp(x); }).find("gradients: true"), std::string::npos);
  const NoGrad frozen;
  EXPECT_NE(record([&] { exp(x); }).find("gradients: false"), std::string::npos);
}

TEST(SelectionRecorder, ThreadsShareOne) {
  const Tensor x = ones({2});
  SelectionRecorder recorder;
  {
    const std::jthread other([&] {
      const ObserverScope scope(recorder);
      exp(x);
    });
    const ObserverScope scope(recorder);
    sin(x);
  }
  EXPECT_TRUE(recorder.yaml().ends_with("  - exp\n  - sin\n")) << recorder.yaml();
}

}  // namespace
}  // namespace opsmith
