// The network in 8 bits, calibrated on what the float32 one computes for some images.
#pragma once

#include "model.h"

namespace resnet {

/// How uint8 stands for the floats of one activation.
struct Coding {
  /// For the range of `samples`, widened to hold 0. The range of a ReLU's result starts at 0, so
  /// saturating to its coding applies the ReLU.
  explicit Coding(const opsmith::Tensor& samples);

  opsmith::Tensor encode(const opsmith::Tensor& values) const;
  opsmith::Tensor decode(const opsmith::Tensor& bytes) const;

  opsmith::Tensor scale;
  opsmith::Tensor zero_point;
};

/// The filters are int8, each with a scale of its own.
class QuantizedConv {
 public:
  QuantizedConv(const Conv& conv, Coding input, Coding output);

  opsmith::Tensor operator()(const opsmith::Tensor& x) const;

  const Coding& output() const { return output_; }

 private:
  Coding input_;
  Coding output_;
  opsmith::Tensor weight_;
  opsmith::Tensor weight_scale_;
  opsmith::Tensor weight_zero_point_;
  opsmith::Tensor bias_;
  int64_t stride_;
};

class QuantizedBlock {
 public:
  /// The samples are the inputs of `block`, and its outputs for them.
  QuantizedBlock(const Block& block, Coding input, const opsmith::Tensor& input_samples,
                 const opsmith::Tensor& output_samples);

  opsmith::Tensor operator()(const opsmith::Tensor& x) const;

  const Coding& output() const { return output_; }

 private:
  Coding input_;
  Coding output_;
  std::vector<QuantizedConv> convs_;
  std::optional<QuantizedConv> projection_;
};

class QuantizedResNet {
 public:
  /// `samples` are preprocessed images like those to come. Values beyond theirs will saturate.
  QuantizedResNet(const ResNet& model, const opsmith::Tensor& samples);

  /// Takes and gives float32, as ResNet does.
  opsmith::Tensor operator()(const opsmith::Tensor& images) const;

 private:
  Coding input_;
  QuantizedConv stem_;
  std::vector<QuantizedBlock> blocks_;
  Classifier classifier_;  // in float32, since 8 bits would make close logits equal
};

}  // namespace resnet
