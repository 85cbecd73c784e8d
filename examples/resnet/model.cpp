#include "model.h"

#include <opsmith/opsmith.h>

namespace resnet {
namespace {

namespace os = opsmith;
using os::Tensor;

/// PyTorch's default, which a checkpoint does not record.
constexpr double kBatchNormEpsilon = 1e-5;

}  // namespace

Conv::Conv(Weights& weights, const std::string& name, const std::string& norm_name, Shape shape)
    : stride_(shape.stride) {
  const Tensor filters =
      weights.read(name + ".weight", {shape.outputs, shape.inputs, shape.window, shape.window});
  const auto norm = [&](const char* part) {
    return weights.read(norm_name + "." + part, {filters.size(0)});
  };
  const Tensor scale = norm("weight") / os::sqrt(norm("running_var") + kBatchNormEpsilon);
  os::mul_(filters, os::view(scale, {-1, 1, 1, 1}));
  // Marked, so that an autocast region casts each of them once.
  weight_ = os::contiguous(filters, os::MemoryFormat::ChannelsLast).mark_weight();
  bias_ = (norm("bias") - norm("running_mean") * scale).mark_weight();
}

Tensor Conv::operator()(const Tensor& x, std::string_view activation,
                        os::OptionalTensor residual) const {
  const int64_t padding = weight_.size(-1) / 2;
  return os::conv_bias_act(x, weight_, bias_, {stride_}, {padding}, /*dilation=*/{1}, /*groups=*/1,
                           activation, residual);
}

Block::Block(Weights& weights, const std::string& name, bool is_bottleneck, int64_t inputs,
             int64_t stride) {
  const auto add_conv = [&](Conv::Shape shape) {
    const std::string number = std::to_string(convs_.size() + 1);
    convs_.emplace_back(weights, name + ".conv" + number, name + ".bn" + number, shape);
  };
  if (is_bottleneck) {
    add_conv({.inputs = inputs, .window = 1});
    add_conv({.inputs = outputs(), .window = 3, .stride = stride});
    add_conv({.inputs = outputs(), .window = 1});
  } else {
    add_conv({.inputs = inputs, .window = 3, .stride = stride});
    add_conv({.inputs = outputs(), .outputs = outputs(), .window = 3});
  }
  if (stride != 1 || outputs() != inputs) {
    projection_ = Conv(weights, name + ".downsample.0", name + ".downsample.1",
                       {.inputs = inputs, .outputs = outputs(), .window = 1, .stride = stride});
  }
}

Tensor Block::operator()(const Tensor& x) const {
  const Tensor shortcut = projection_ ? (*projection_)(x, "none") : x;
  Tensor y = x;
  for (size_t i = 0; i + 1 < convs_.size(); ++i) {
    y = convs_[i](y, "relu");
  }
  return convs_.back()(y, "relu", shortcut);
}

Tensor Classifier::operator()(const Tensor& x) const {
  return os::linear(os::mean(x, {2, 3}), weight, bias);
}

ResNet::ResNet(const Config& config, Weights weights)
    : stem_(weights, "conv1", "bn1", {.inputs = 3, .window = 7, .stride = 2}) {
  const auto& [depths, has_bottlenecks] = config.architecture;
  int64_t channels = stem_.outputs();
  for (size_t stage = 0; stage < depths.size(); ++stage) {
    for (int index = 0; index < depths[stage]; ++index) {
      const std::string name = "layer" + std::to_string(stage + 1) + "." + std::to_string(index);
      const int64_t stride = stage > 0 && index == 0 ? 2 : 1;
      channels = blocks_.emplace_back(weights, name, has_bottlenecks, channels, stride).outputs();
    }
  }
  classifier_.weight = weights.read("fc.weight", {config.classes, channels}).mark_weight();
  classifier_.bias = weights.read("fc.bias", {config.classes}).mark_weight();
}

Tensor ResNet::pooled_stem(const Tensor& images) const {
  return os::max_pool2d(stem_(images, "relu"), {3, 3}, /*stride=*/{2, 2}, /*padding=*/{1, 1});
}

Tensor ResNet::operator()(const Tensor& images) const {
  Tensor x = pooled_stem(images);
  for (const Block& block : blocks_) {
    x = block(x);
  }
  return classifier_(x);
}

}  // namespace resnet
