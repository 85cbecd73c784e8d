// The form to which every convolution is brought, and the methods that compute it.
#pragma once

#include <opsmith/core/arguments.h>
#include <opsmith/kernels/common/window_geometry.h>

namespace opsmith::cpu {

/// A forward convolution in three dimensions. The tensors have one dtype and any strides. Only
/// `input` and `filters` may be empty.
struct ForwardConv {
  Tensor out;      // [batch, channels, depth, height, width]
  Tensor input;    // likewise
  Tensor filters;  // [groups, outputs of a group, inputs of a group, depth, height, width]
  OptionalTensor bias;
  WindowAxes axes;

  int64_t groups() const { return filters.sizes()[0]; }
  int64_t group_outputs() const { return filters.sizes()[1]; }
  int64_t group_inputs() const { return filters.sizes()[2]; }
  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
};

/// Multiplies the filters by the patches of the input, a block at a time.
void convolve_patches(const ForwardConv& conv);

/// Whether each group has one input channel, and too few outputs for a matrix product to pay.
bool suits_depthwise(const ForwardConv& conv);
void convolve_depthwise(const ForwardConv& conv);

}  // namespace opsmith::cpu
