#include "samples.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "heap.h"

namespace opsmith {
namespace {

using In = const Operands&;

constexpr Tensor Operands::* kFloats[] = {&Operands::small,  &Operands::matrix,  &Operands::weight,
                                          &Operands::images, &Operands::filters, &Operands::heads};

Tensor flipped(const Tensor& matrix) { return transpose(matrix, 0, 1); }

Tensor recurrent(In in) {
  const Tensor state = zeros({1, 6, 8});
  const Tensor weights = slice(in.weight, 1, 0, 8);
  return std::get<0>(lstm(expand(in.small, {3, 6, 8}), {state, state}, {weights, weights}, false, 1,
                          0, true, false, false));
}

Tensor misaligned(In in) {
  const Tensor bytes = zeros({in.small.numel() * 4 + 1}, DType::UInt8);
  const Tensor odd = from_blob(bytes.mutable_data<uint8_t>() + 1, in.small.sizes(), DType::Float32);
  return add(add_(odd, in.small), 1);
}

Tensor optimiser_step(In in) {
  return adamw_step_(clone(in.small), in.small, zeros_like(in.small), zeros_like(in.small), 1);
}

const Sample kSamples[] = {
    {"tiny_formula", [](In in) { return in.small * in.small + 1; }},
    {"formula", [](In in) { return gelu(in.matrix); }},
    {"broadcast", [](In in) { return flipped(in.matrix.to(DType::Float16)) * in.labels; }},
    {"sum", [](In in) { return sum(in.matrix, {0}); }},
    {"var", [](In in) { return var(in.matrix, 1); }},
    {"mm", [](In in) { return mm(in.matrix, flipped(in.weight)); }},
    {"linear", [](In in) { return relu_(linear(in.small, in.small)); }},
    {"openblas",
     [](In in) { return mm(in.weight.to(DType::Float64), flipped(in.matrix).to(DType::Float64)); }},
    {"lapack", [](In in) { return nuclear_norm(in.small); }},
    {"conv", [](In in) { return conv2d(in.images, in.filters); }},
    {"strided_conv", [](In in) { return conv2d(in.images, in.filters, std::nullopt, 3); }},
    {"depthwise",
     [](In in) {
       return conv2d(in.images, slice(in.filters, 1, 0, 1), std::nullopt, 1, 1, 1, 16);
     }},
    {"transposed_conv", [](In in) { return conv_transpose2d(in.images, in.filters); }},
    {"max_pool", [](In in) { return max_pool2d(in.images, 2); }},
    {"upsample", [](In in) { return upsample_bilinear2d(in.images, {30, 30}, false); }},
    {"pad", [](In in) { return pad(in.images, {1, 2, 2, 1}, "reflect"); }},
    {"attention", [](In in) { return scaled_dot_product_attention(in.heads, in.heads, in.heads); }},
    {"recurrent", recurrent},
    {"softmax", [](In in) { return softmax(in.matrix, 0); }},
    {"layer_norm", [](In in) { return layer_norm(in.matrix, {256}, select(in.weight, 0, 0)); }},
    {"group_norm", [](In in) { return group_norm(in.images, 4); }},
    {"sort", [](In in) { return std::get<0>(sort(in.weight)); }},
    {"topk", [](In in) { return std::get<0>(topk(in.matrix, 2)); }},
    {"cumsum", [](In in) { return cumsum(in.matrix, 1); }},
    {"embedding", [](In in) { return embedding(in.weight, in.labels); }},
    {"scatter",
     [](In in) {
       return scatter_add(in.weight, 0, expand(unsqueeze(in.labels, 1), {260, 256}), in.matrix);
     }},
    {"cross_entropy", [](In in) { return cross_entropy_loss(in.matrix, in.labels); }},
    {"cdist", [](In in) { return cdist(in.small, in.small, 1); }},
    {"cat", [](In in) { return cat({in.matrix, in.weight}); }},
    {"views", [](In in) { return reshape(flipped(split(in.small, 2)[1]), {-1}); }},
    {"names", [](In in) { return sum(in.small.rename({"N", "C"}), Dimname("C")); }},
    {"by_name", [](In in) { return call("cat", {Tensors{in.small, in.small}})[0].as<Tensor>(); }},
    {"in_place", [](In in) { return mul_(clone(in.small), in.small); }},
    {"out", [](In in) { return mm_out(flipped(empty({6, 6})), in.small, flipped(in.small)); },
     false},
    {"misaligned", misaligned, false},
    {"optimiser_step", optimiser_step, false},
    {"vjp",
     [](In in) {
       const auto square = [](TensorList x) { return Tensors{x[0] * x[0]}; };
       return vjp(square, {in.small}).pull_back({in.small})[0];
     },
     false},
};

}  // namespace

Operands Operands::as_leaves() const {
  Operands leaves = *this;
  for (const auto member : kFloats) {
    leaves.*member = (this->*member).detach().requires_grad_();
  }
  return leaves;
}

Tensors Operands::floats() const {
  Tensors all;
  for (const auto member : kFloats) {
    all.push_back(this->*member);
  }
  return all;
}

List<Sample> samples() { return {kSamples, std::size(kSamples)}; }

Tensors gradients_of(const Sample& sample, const Operands& leaves) {
  const Tensors all = leaves.floats();
  for (const Tensor& leaf : all) {
    leaf.set_grad({});  // a call that failed may have left one
  }
  sum(square(sample.run(leaves))).backward();
  Tensors gradients;
  for (const Tensor& leaf : all) {
    if (leaf.grad().defined()) gradients.push_back(leaf.grad());
    leaf.set_grad({});
  }
  return gradients;
}

bool are_equal(TensorList left, TensorList right) {
  return std::ranges::equal(left, right, [](const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && equal(a, b);
  });
}

bool uses_the_whole_runtime() {
  Profiler profiler;
  CallGraph graph;
  const ObserverScope timing(profiler);
  const ObserverScope drawing(graph);
  const Autocast region{DType::BFloat16};
  const Tensor weight = ones({256, 256}).requires_grad_();
  const Tensor input = (rand({2, 256}) * 0 + 1).rename({"N", "C"});
  const Tensor product = call("mm", {input, weight})[0].as<Tensor>();
  sum(product + mm(input, weight)).backward();
  return product.dtype() == DType::BFloat16 && sum(weight.grad()).item<int>() == 4 * 256 * 256 &&
         region.report().count(CastMethod::Cached) == 1 && !profiler.rows().empty() &&
         graph.dot().find("mm") != std::string::npos;
}

bool leaks_on_a_thread(const std::function<void()>& work) {
  for (int round = 0; round < 12; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(round * round));  // for pools to end
    const int64_t before = live_bytes();
    std::thread(work).join();
    if (live_bytes() <= before) return false;
  }
  return true;
}

bool is_full_sweep() { return std::getenv("OPSMITH_FULL_SWEEPS") != nullptr; }

}  // namespace opsmith
