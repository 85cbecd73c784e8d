// The network. It keeps images and filters channels-last, the faster layout for convolution.
#pragma once

#include <opsmith/core/arguments.h>

#include <optional>
#include <string>
#include <vector>

#include "checkpoint.h"

namespace resnet {

/// A convolution with the batch norm that follows it folded in.
class Conv {
 public:
  struct Shape {
    int64_t inputs;
    int64_t outputs = Weights::kAnySize;
    int64_t window;
    int64_t stride = 1;
  };

  Conv(Weights& weights, const std::string& name, const std::string& norm_name, Shape shape);

  /// `activation(convolution(x) + residual)`
  opsmith::Tensor operator()(const opsmith::Tensor& x, std::string_view activation,
                             opsmith::OptionalTensor residual = {}) const;

  int64_t outputs() const { return weight_.size(0); }
  const opsmith::Tensor& weight() const { return weight_; }
  const opsmith::Tensor& bias() const { return bias_; }
  int64_t stride() const { return stride_; }

 private:
  opsmith::Tensor weight_;
  opsmith::Tensor bias_;
  int64_t stride_;
};

/// Two convolutions, or three in a bottleneck, beside a shortcut.
class Block {
 public:
  Block(Weights& weights, const std::string& name, bool is_bottleneck, int64_t inputs,
        int64_t stride);

  opsmith::Tensor operator()(const opsmith::Tensor& x) const;

  int64_t outputs() const { return convs_.back().outputs(); }
  const std::vector<Conv>& convs() const { return convs_; }
  const std::optional<Conv>& projection() const { return projection_; }

 private:
  std::vector<Conv> convs_;
  std::optional<Conv> projection_;  // the shortcut, where the block changes the sizes
};

/// A linear layer on the mean of each channel.
struct Classifier {
  opsmith::Tensor operator()(const opsmith::Tensor& x) const;

  opsmith::Tensor weight;
  opsmith::Tensor bias;
};

class ResNet {
 public:
  /// The config gives the depths, and the weights give the widths.
  ResNet(const Config& config, Weights weights);

  /// The logits [batch, classes] of preprocessed images [batch, 3, height, width].
  opsmith::Tensor operator()(const opsmith::Tensor& images) const;

  /// What the first block takes.
  opsmith::Tensor pooled_stem(const opsmith::Tensor& images) const;

  const Conv& stem() const { return stem_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  const Classifier& classifier() const { return classifier_; }

 private:
  Conv stem_;
  std::vector<Block> blocks_;
  Classifier classifier_;
};

}  // namespace resnet
