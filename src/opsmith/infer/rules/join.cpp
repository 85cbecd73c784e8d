// Shape rules of the ops that join tensors.
#include <opsmith/kernels.h>

#include <algorithm>
#include <cstdlib>

namespace opsmith::infer {
namespace {

/// PyTorch lets a tensor of sizes [0] join tensors of any rank. Only its dtype counts.
bool is_placeholder(const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; }

/// Whether the strides rise from the channels through the image to the batch, with or without
/// gaps. Where sizes of 1 leave that open, the answer is no.
bool has_channels_last_order(const Tensor& tensor) {
  if ((tensor.dim() != 4 && tensor.dim() != 5) || tensor.numel() == 0) return false;
  // Unsigned, because a size times its stride can reach twice the tensor's span.
  const auto step = [&](int64_t dim) {
    return static_cast<uint64_t>(std::abs(tensor.stride(dim)));
  };
  uint64_t covered = step(1) * tensor.size(1);
  for (int64_t dim = tensor.dim() - 1; dim > 1; --dim) {
    if (step(dim) < covered) return false;
    covered = step(dim) * tensor.size(dim);
  }
  return step(1) != 0 && step(0) >= covered && covered != step(1);
}

bool match_outside(IntList left, IntList right, size_t dim) {
  return left.size() == right.size() && left.first(dim) == right.first(dim) &&
         left.drop_first(dim + 1) == right.drop_first(dim + 1);
}

}  // namespace

TensorSpec cat(TensorList tensors, int64_t dim) {
  if (tensors.empty()) throw ValueError("tensors must hold at least one tensor, but is empty");
  DType dtype = tensors[0].dtype();
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].dim() == 0)
      throw ValueError("tensors[", i, "] must be at least 1-d, but is 0-d");
    dtype = promote_types(dtype, tensors[i].dtype());
  }

  const Tensor* model = std::ranges::find_if_not(tensors, is_placeholder);
  if (model == tensors.end()) return {{0}, dtype};
  dim = wrap_dim(dim, model->dim());

  TensorSpec result{model->sizes(), dtype};
  for (size_t i = model - tensors.begin() + 1; i < tensors.size(); ++i) {
    const IntList sizes = tensors[i].sizes();
    if (is_placeholder(tensors[i])) continue;
    if (!match_outside(sizes, model->sizes(), dim)) {
      throw ValueError("tensors[", i, "] must match the sizes ", model->sizes(), " of tensors[",
                       model - tensors.begin(), "] outside dim ", dim, ", but has ", sizes);
    }
    if (__builtin_add_overflow(result.sizes[dim], sizes[dim], &result.sizes[dim])) {
      throw ValueError("the sizes of tensors along dim ", dim, " overflow a 64-bit count");
    }
  }
  if (std::ranges::all_of(tensors, has_channels_last_order)) {
    result.strides = dense_strides(result.sizes, MemoryFormat::ChannelsLast);
  }
  return result;
}

}  // namespace opsmith::infer
