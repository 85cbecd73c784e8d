// A product as separate dot products, for shapes in which little could be reused.
#include <opsmith/kernels/cuda/gemm/epilogue.cuh>

namespace opsmith::cuda::gemm {
namespace {

/// A shorter part would not pay for the second launch.
constexpr int64_t kLeastTermsPerThread = 64;

template <class T>
__global__ void __launch_bounds__(kSumThreads, 2)
    dots_kernel(const __grid_constant__ DeviceProduct<T> product, int64_t outputs, SumTeam team) {
  team.for_each_sum(outputs, [&](int64_t index, bool is_real) {
    Total<T> total = 0;
    if (is_real) {
      const auto [matrix, row, column] = product.cell_at(index);
      const int64_t begin = product.part_begin();
      const Run left{product.left.data, offset_of(product.left, {matrix, row, begin}),
                     product.left.column_stride};
      const Run right{product.right.data, offset_of(product.right, {matrix, begin, column}),
                      product.right.row_stride};
      total =
          fold_runs<T, true>(left, right, product.dtype, product.part_size(), team, MultiplyAdd{});
    }
    total = team.join(total, MultiplyAdd{});
    if (is_real && team.lane() == 0) product.store_part(index, static_cast<T>(total));
  });
}

/// Neighbouring threads must read neighbouring elements of the larger factor. So they share a sum
/// if it is dense along the inner dimension, and otherwise take one each.
SumTeam team_for(const Product& product) {
  const bool is_dense_inside =
      product.rows > product.columns
          ? std::abs(product.left.column_stride) <= std::abs(product.left.row_stride)
          : std::abs(product.right.row_stride) <= std::abs(product.right.column_stride);
  if (!is_dense_inside && std::max(product.rows, product.columns) >= kWarpSize) return {1};
  return SumTeam::for_terms(product.depth, product.outputs());
}

}  // namespace

void multiply_by_dots(const Product& product) {
  const SumTeam team = team_for(product);
  const unsigned blocks = blocks_for(product.outputs(), team.per_block());
  visit_sum_type(product.dtype, [&]<class T>(std::type_identity<T>) {
    multiply_in_parts<T>(product, blocks, kLeastTermsPerThread * team.size,
                         [&](const DeviceProduct<T>& on_device, unsigned parts) {
                           launch(dots_kernel<T>,
                                  {{blocks, parts}, kSumThreads, SumTeam::kSharedBytes}, on_device,
                                  product.outputs(), team);
                         });
  });
}

}  // namespace opsmith::cuda::gemm
