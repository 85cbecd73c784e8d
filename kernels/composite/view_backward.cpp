// The gradients of views, and of the copies that only rearrange.
#include <opsmith/core/make_tensor.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/ops.h>

namespace opsmith::any_backend {

Tensor slice_backward(const Tensor& grad, IntList size, int64_t dim, std::optional<int64_t> start,
                      std::optional<int64_t> end, int64_t step) {
  Tensor result = opsmith::zeros(size, grad.dtype(), grad.device());
  opsmith::slice(result, dim, start, end, step).copy_(grad);
  return result;
}

Tensor permute_backward(const Tensor& grad, IntList dims) {
  infer::check_rank("grad", grad, std::ssize(dims));
  infer::dim_mask("dims", dims, grad.dim());
  Dims inverse = Dims::filled(dims.size(), 0);
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    inverse[wrap_dim(dims[dim], std::ssize(dims))] = dim;
  }
  return opsmith::permute(grad, inverse);
}

Tensor repeat_backward(const Tensor& grad, IntList size, IntList repeats) {
  infer::check_rank("grad", grad, std::ssize(repeats));
  const int64_t added = std::ssize(repeats) - std::ssize(size);
  if (grad.numel() == 0) return opsmith::zeros(size, grad.dtype(), grad.device());

  // As in `repeat`, each dimension is seen as two: the tiles, and the elements of one.
  Dims tiled_sizes;
  Dims tile_dims;
  for (int64_t dim = 0; dim < grad.dim(); ++dim) {
    if (repeats[dim] != 1) {
      tile_dims.push_back(std::ssize(tiled_sizes));
      tiled_sizes.push_back(repeats[dim]);
    }
    if (dim >= added && size[dim - added] != 1) tiled_sizes.push_back(size[dim - added]);
  }
  const Tensor tiles = opsmith::reshape(grad, tiled_sizes);
  return opsmith::reshape(
      tile_dims.empty() ? opsmith::clone(tiles) : opsmith::sum(tiles, tile_dims), size);
}

std::vector<Tensor> cat_backward(const Tensor& grad, TensorList parts, int64_t dim) {
  std::vector<Tensor> pieces;
  pieces.reserve(parts.size());
  int64_t start = 0;
  for (const Tensor& part : parts) {
    // `cat` skips a tensor of sizes [0], whatever the rank of the others.
    const bool was_skipped = part.sizes() == IntList{0};
    const int64_t length = was_skipped ? 0 : part.size(dim);
    if (!was_skipped && length > grad.size(dim) - start) {
      throw ValueError("grad must be as long as all the parts along dim ", dim, ", but has sizes ",
                       grad.sizes());
    }
    const int64_t end = start + length;
    pieces.push_back(was_skipped ? make_view(grad, {0}, {1})
                                 : opsmith::slice(grad, dim, start, end));
    start = end;
  }
  return pieces;
}

}  // namespace opsmith::any_backend
