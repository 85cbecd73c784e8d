#include "quantized_model.h"

#include <opsmith/opsmith.h>

#include <utility>

namespace resnet {
namespace {

namespace os = opsmith;
using os::Tensor;

/// Stands in for the scale of a tensor of zeros.
constexpr double kLeastScale = 1e-12;

/// Leaves half of int32 for the sum that a bias is added to.
constexpr double kLargestBias = 1 << 30;

}  // namespace

Coding::Coding(const Tensor& samples) {
  const Tensor lowest = os::clamp(os::amin(samples), std::nullopt, 0);
  const Tensor highest = os::clamp(os::amax(samples), 0);
  scale = os::clamp((highest - lowest) / UINT8_MAX, kLeastScale);
  zero_point = os::quantize(-lowest, scale);
}

Tensor Coding::encode(const Tensor& values) const {
  return os::quantize(values, scale, zero_point);
}

Tensor Coding::decode(const Tensor& bytes) const {
  return os::dequantize(bytes, scale, zero_point);
}

QuantizedConv::QuantizedConv(const Conv& conv, Coding input, Coding output)
    : input_(std::move(input)), output_(std::move(output)), stride_(conv.stride()) {
  // A batch norm can shrink a filter to nearly nothing, and its bias must still fit.
  const Tensor for_weights = os::amax(os::abs(conv.weight()), {1, 2, 3}) / INT8_MAX;
  const Tensor for_bias = os::abs(conv.bias()) / (input_.scale * kLargestBias);
  weight_scale_ = os::clamp(os::maximum(for_weights, for_bias), kLeastScale);
  weight_zero_point_ = os::zeros({1}, os::DType::Int8);
  weight_ = os::quantize(conv.weight(), weight_scale_, weight_zero_point_, /*axis=*/0);
  bias_ = os::round(conv.bias() / (input_.scale * weight_scale_)).to(os::DType::Int32);
}

Tensor QuantizedConv::operator()(const Tensor& x) const {
  const int64_t padding = weight_.size(-1) / 2;
  return os::quantized_conv2d(x, input_.scale, input_.zero_point, weight_, weight_scale_,
                              weight_zero_point_, output_.scale, output_.zero_point, bias_, stride_,
                              padding);
}

QuantizedBlock::QuantizedBlock(const Block& block, Coding input, const Tensor& input_samples,
                               const Tensor& output_samples)
    : input_(std::move(input)), output_(output_samples) {
  Tensor samples = input_samples;
  for (const Conv& conv : block.convs()) {
    samples = conv(samples, &conv == &block.convs().back() ? "none" : "relu");
    convs_.emplace_back(conv, convs_.empty() ? input_ : convs_.back().output(), Coding(samples));
  }
  if (const std::optional<Conv>& conv = block.projection()) {
    projection_.emplace(*conv, input_, Coding((*conv)(input_samples, "none")));
  }
}

Tensor QuantizedBlock::operator()(const Tensor& x) const {
  Tensor y = x;
  for (const QuantizedConv& conv : convs_) {
    y = conv(y);
  }
  // The two terms have different scales, so they are added as floats.
  const Tensor shortcut =
      projection_ ? projection_->output().decode((*projection_)(x)) : input_.decode(x);
  return output_.encode(os::add_(convs_.back().output().decode(y), shortcut));
}

QuantizedResNet::QuantizedResNet(const ResNet& model, const Tensor& samples)
    : input_(samples),
      stem_(model.stem(), input_, Coding(model.stem()(samples, "relu"))),
      classifier_(model.classifier()) {
  Tensor inputs = model.pooled_stem(samples);
  for (const Block& block : model.blocks()) {
    const Tensor outputs = block(inputs);
    const Coding& coding = blocks_.empty() ? stem_.output() : blocks_.back().output();
    blocks_.push_back(QuantizedBlock(block, coding, inputs, outputs));
    inputs = outputs;
  }
}

Tensor QuantizedResNet::operator()(const Tensor& images) const {
  Tensor x = os::quantized_max_pool2d(stem_(input_.encode(images)), {3, 3}, /*stride=*/{2, 2},
                                      /*padding=*/{1, 1});
  for (const QuantizedBlock& block : blocks_) {
    x = block(x);
  }
  return classifier_(blocks_.back().output().decode(x));
}

}  // namespace resnet
