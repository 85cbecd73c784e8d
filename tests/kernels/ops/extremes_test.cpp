// Sizes, strides and addresses at the edge of 64 bits. Only an empty tensor can bring a huge size
// to a kernel, and it must cost neither time nor memory.
#include <opsmith/core/dlpack.h>

#include <algorithm>
#include <cmath>

#include "support.h"

namespace opsmith::test {
namespace {

constexpr int64_t kHuge = int64_t{1} << 50;
constexpr int64_t kNone = 0;
constexpr int64_t kMean = 1;
constexpr int64_t kSum = 2;

Tensor leaf(IntList sizes) { return zeros(sizes).requires_grad_(); }

/// The loss, once its backward has reached `input`.
double trained(const Tensor& loss, const Tensor& input) {
  loss.backward();
  EXPECT_EQ(input.grad().sizes(), input.sizes());
  return loss.item<double>();
}

TEST(HugeAndEmpty, KeepTheirSizes) {
  const Tensor x = leaf({kHuge, 0});
  EXPECT_EQ(renorm(x, 2, 0, 1).sizes(), x.sizes());
  EXPECT_EQ(trained(sum(renorm(x, 2, 0, 1)), x), 0);
  EXPECT_EQ(repeat_interleave(x, tensor<int64_t>({3}), 0).sizes(), IntList({3 * kHuge, 0}));
  const Tensor heads = empty({0, int64_t{1} << 30, 2});
  EXPECT_EQ(scaled_dot_product_attention(heads, heads, heads, {}, 0.5, true).sizes(),
            heads.sizes());
  const Tensor sequences = empty({kHuge, 2, 0});
  EXPECT_EQ(reverse_sequence(sequences, tensor<int64_t>({kHuge, 1})).sizes(), sequences.sizes());
}

TEST(HugeAndEmpty, SamplesWithoutFeaturesAllHaveOneLoss) {
  const Tensor x = leaf({kHuge, 0});
  const auto triplet = [](const Tensor& samples, int64_t reduction) {
    return triplet_margin_loss(samples, samples, samples, 0.5, 2, 1e-6, true, reduction);
  };
  EXPECT_EQ(trained(triplet(x, kMean), x), 0.5);
  EXPECT_EQ(trained(triplet(x, kSum), x), 0.5 * kHuge);
  EXPECT_EQ(triplet(empty({3, 0}), kNone).to_vector<double>(), Values(3, 0.5));
  EXPECT_EQ(triplet(empty({0, kHuge, 0}), kNone).sizes(), IntList({0, kHuge}));

  EXPECT_EQ(trained(cosine_embedding_loss(x, x, ones({1}), 0, kMean), x), 1);
  EXPECT_EQ(trained(cosine_embedding_loss(x, x, ones({1}), 0, kSum), x), 1.0 * kHuge);
  const Tensor few = empty({3, 0});
  EXPECT_EQ(cosine_embedding_loss(few, few, tensor<float>({1, -1, 1}), 0, kSum).item<double>(), 2);
  EXPECT_THROW(cosine_embedding_loss(few, few, ones({2})), ValueError);

  EXPECT_EQ(trained(cross_entropy_loss(x, x.detach(), {}, kSum), x), 0);
  EXPECT_TRUE(std::isnan(cross_entropy_loss(x, x, {}, kMean).item<double>()));
}

TEST(HugeAndEmpty, HaveGradients) {
  const Tensor no_labels = empty({0}, DType::Int64);
  const Tensor x = leaf({0, kHuge});
  EXPECT_EQ(trained(prod(x), x), 1);
  EXPECT_EQ(trained(cross_entropy_loss(x, no_labels, {}, kSum), x), 0);
  EXPECT_EQ(trained(multi_margin_loss(x, no_labels, 1, 1, {}, kSum), x), 0);
  EXPECT_EQ(trained(multilabel_margin_loss(x, x.detach().to(DType::Int64), kSum), x), 0);
  EXPECT_EQ(trained(sum(batch_norm(x, {}, {}, {}, {}, true, 0.1, 1e-5, false)), x), 0);
  const Tensor table = leaf({kHuge, 0});
  EXPECT_EQ(trained(sum(embedding(table, tensor<int64_t>({5}), -1, true)), table), 0);
  const Tensor bias = leaf({2});
  sum(group_norm(empty({kHuge, 2, 0}), 1, {}, bias)).backward();
  EXPECT_EQ(bias.grad().to_vector<double>(), Values(2, 0));
}

TEST(HugeSettings, APhaseFarFromItsInputIsNotPadded) {
  const Tensor x = ones({1, 1, 40});
  const Tensor y = conv_transpose1d(x, ones({1, 1, 3}), {}, {4}, {INT32_MAX}, {0}, 1, {INT32_MAX});
  EXPECT_EQ(y.sizes(), IntList({1, 1, 157}));
  EXPECT_TRUE(equal(slice(y, 2, 0, 157, 4), x));
  EXPECT_EQ(sum(y).item<double>(), 40);
}

TEST(GradientOps, RefuseArgumentsThatDoNotGoTogether) {
  const Tensor grad = ones({2, 3});
  const Tensor index = zeros({2, 3}, DType::Int64);
  EXPECT_EQ(error_of<ValueError>([&] { _scatter_backward(grad, {1, 3}, 0, index, true); }),
            "_scatter_backward: index must be no larger than src [1, 3], but has sizes [2, 3]");
  EXPECT_THROW(_scatter_reduce_backward(ones({3, 3}), grad, 0, index, grad, "sum", true),
               ValueError);
  EXPECT_THROW(_permute_backward(grad, {1, 1}), ValueError);
  EXPECT_THROW(_cat_backward(grad, {grad, grad}, 0), ValueError);
  const Tensor out = full({1, 2}, 7);
  EXPECT_THROW(_one_hot_out(out, tensor<int64_t>({2}), 2), IndexError);
  EXPECT_EQ(out.to_vector<double>(), Values(2, 7));
}

TEST(IdleStrides, MayBeAnything) {
  float memory[] = {1, 2};
  for (const int64_t stride : {INT64_MIN, INT64_MAX, int64_t{1} << 61}) {
    const Tensor row = from_blob(memory, {1, 2}, DType::Float32, {.strides = {stride, 1}});
    EXPECT_EQ(scatter_add(row, 0, zeros({1, 2}, DType::Int64), row).to_vector<double>(),
              Values({2, 4}));
    const Tensor none = from_blob(nullptr, {4, 0}, DType::Float32, {.strides = {stride, stride}});
    EXPECT_EQ(sum(none, {1}).to_vector<double>(), Values(4, 0));
  }
  EXPECT_EQ(prod(empty({2, 0, int64_t{1} << 61})).item<double>(), 1);
  EXPECT_EQ(sum(empty({0, INT64_MAX}, DType::Float16)).item<double>(), 0);
}

TEST(Addresses, MustExistForEveryElement) {
  float memory[2] = {};
  int64_t size = 2;
  int64_t stride = -(int64_t{1} << 60);
  DLManagedTensor managed{};
  managed.dl_tensor = {memory, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size, &stride, 0};
  EXPECT_EQ(error_of<ValueError>([&] { from_dlpack(&managed); }),
            "from_blob: the sizes [2] and strides [-1152921504606846976] lead from data out of the "
            "address space");
  stride = 1;
  managed.dl_tensor.byte_offset = UINT64_MAX;
  EXPECT_EQ(error_of<ValueError>([&] { from_dlpack(&managed); }),
            "the array has sizes [2], but its data and its byte_offset 18446744073709551615 lead "
            "to no address");
}

TEST(Printing, ShowsFewerItemsOfATensorWithManyShortDimensions) {
  const std::string text = to_string(expand(ones({}, DType::Int8), Dims::filled(10, 6)));
  EXPECT_EQ(std::ranges::count(text, '1'), 1 << 10);
}

}  // namespace
}  // namespace opsmith::test
