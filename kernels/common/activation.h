// The functions that a matrix product or a convolution can apply to its sums.
#pragma once

#include <opsmith/core/export.h>

#include <cstdint>
#include <string_view>

namespace opsmith::inline kernel_detail {

enum class Activation : uint8_t { None, Relu, Gelu, GeluTanh, Silu, Sigmoid, Tanh };

/// Throws unless `name` is one of those that the argument `activation` takes.
OPSMITH_API Activation parse_activation(std::string_view name);

}  // namespace opsmith::inline kernel_detail
