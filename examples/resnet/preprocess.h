// Turns an image into the network's input, as timm does with Pillow.
#pragma once

#include <opsmith/core/tensor.h>

#include <array>

namespace resnet {

enum class Filter : uint8_t { Bilinear, Bicubic };

struct Preprocessing {
  int64_t size;          // of the square that the network sees
  double crop_fraction;  // the square's share of the image's shorter side
  Filter filter;
  std::array<float, 3> mean;
  std::array<float, 3> deviation;
};

/// Resizes, crops and normalises what read_image gives into channels-last [1, 3, size, size].
opsmith::Tensor preprocess(const opsmith::Tensor& image, const Preprocessing& settings);

}  // namespace resnet
