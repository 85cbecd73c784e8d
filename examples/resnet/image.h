// Reads image files.
#pragma once

#include <opsmith/core/tensor.h>

#include <filesystem>

namespace resnet {

/// A JPEG or PNG file as packed uint8 [height, width, 3 or 4], in RGB or RGBA.
opsmith::Tensor read_image(const std::filesystem::path& path);

}  // namespace resnet
