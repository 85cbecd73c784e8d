// How the outputs of a call are cut into tiles, and which loops fold them. The thread count has no
// say in it.
#pragma once

#include <opsmith/kernels/cpu/pool/boxes.h>

#include <optional>

namespace opsmith::cpu {

class WindowPlan {
 public:
  struct Tile {
    int64_t image;
    Box outputs;
    Box inputs;  // all that their windows reach
  };

  /// `dtype` is that of the values that are folded, which may be computed from `input`.
  WindowPlan(const Tensor& out, const Tensor& input, DType dtype, const PoolGeometry& geometry,
             const WindowOp& op);

  const PoolGeometry& geometry() const { return geometry_; }
  const WindowOp& op() const { return op_; }
  const WindowLoops& loops() const { return loops_; }
  int64_t channels() const { return sizes_[0]; }
  Lanes lanes() const { return lanes_; }

  /// An index into kStackShapes, if output rows are folded in stacks.
  std::optional<size_t> stack_shape() const { return stack_shape_; }

  /// How far apart the rows of a stack are. To share their input, they follow the dilation.
  int64_t stack_spacing() const {
    return stack_shape_ && kStackShapes[*stack_shape_].taps > 1 ? geometry_.axes()[1].dilation : 1;
  }

  /// Whether loops along the channels can read elements of this dtype and stride where they are.
  bool can_read(DType dtype, int64_t channel_stride) const {
    return dtype == loops_.element_dtype && channel_stride == 1 &&
           channels() >= loops_.vector_lanes;
  }

  /// Whether the loops cannot write the result where it is.
  bool buffers_out() const { return buffers_out_; }

  int64_t tiles() const { return tiles_; }
  Tile tile(int64_t index) const;

  /// How many tiles a thread should have at the least.
  int64_t grain() const;

 private:
  Lanes choose_lanes(const Tensor& input) const;
  std::optional<size_t> choose_stack_shape() const;
  BoxSizes choose_tile_along_channels(const Tensor& input) const;
  BoxSizes choose_tile_along_columns() const;

  /// The rows of a tile, given how many would fit.
  int64_t choose_rows(int64_t fitting) const;

  const PoolGeometry& geometry_;
  const WindowOp& op_;
  WindowLoops loops_;
  BoxSizes sizes_;
  Lanes lanes_;
  std::optional<size_t> stack_shape_;
  bool buffers_out_;

  BoxSizes tile_sizes_;
  BoxSizes tile_counts_;
  BoxSizes tile_order_;  // the dimensions, innermost first
  int64_t tiles_;
};

/// The most elements of the input that a window holds.
int64_t window_size(const PoolGeometry& geometry);

}  // namespace opsmith::cpu
