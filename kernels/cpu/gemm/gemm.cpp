// Chooses how to compute a product, and shares it among threads.
#include <omp.h>
#include <opsmith/core/parallel.h>
#include <opsmith/kernels/cpu/gemm/blas.h>
#include <opsmith/kernels/cpu/gemm/gemm.h>
#include <opsmith/kernels/cpu/gemm/simd_gemm.h>

#include <algorithm>
#include <cmath>

namespace opsmith::cpu {
namespace {

/// Multiply-adds that are worth waking a thread for: about 10 microseconds' worth.
constexpr double kWorkPerThread = 1 << 19;

/// Fetching an element of a factor takes about as long as this many multiply-adds.
constexpr double kWorkPerElement = 8;

/// So does setting up a product, however small.
constexpr double kWorkPerCall = 2048;

/// With this many products for each thread, it hardly matters that some threads get one more.
constexpr int64_t kProductsPerThread = 8;

/// Keeping OpenBLAS to one thread makes LLVM's OpenMP break up its team, and the next parallel loop
/// spends microseconds rebuilding it. From this size on, threads call it from inside the team.
constexpr double kLeastBlasWork = 2 * kWorkPerThread;

/// Up to this size the right factor stays in the L1 cache as it is, and one thread is enough.
constexpr int64_t kDirectSize = 80;

/// With so few rows or columns, repacking a factor costs as much as multiplying by it.
constexpr int64_t kSkinnySize = 16;

/// Threads cut the result at multiples of this, so that they share few cache lines.
constexpr int64_t kCutMultiple = 16;

bool is_zero(Scalar scale) { return scale.to<double>() == 0; }

bool has_sizes_up_to(const GemmGeometry& geometry, int64_t limit) {
  return geometry.depth() > 0 &&
         std::max({geometry.rows(), geometry.columns(), geometry.depth()}) <= limit;
}

bool is_small(const GemmGeometry& geometry) { return has_sizes_up_to(geometry, kSmallGemmSize); }

bool suits_direct(const Gemm& product) {
  const GemmGeometry& geometry = product.geometry;
  return has_sizes_up_to(geometry, kDirectSize) && element_size(product.dtype) >= 4 &&
         geometry.columns() % kDirectGemmColumns == 0 && geometry.right().column_stride == 1 &&
         geometry.out().column_stride == 1 && product.addend == nullptr &&
         product.alpha.to<double>() == 1;
}

bool suits_dots(const GemmGeometry& geometry) {
  // Each dot product ends by adding up its lanes, which only a long one makes up for.
  const int64_t shorter = std::min(geometry.rows(), geometry.columns());
  return shorter <= kSkinnySize && geometry.depth() >= 32 * shorter &&
         geometry.left().has_dense_rows() && geometry.right().has_dense_columns();
}

bool suits_blas(const GemmGeometry& geometry) {
  const double work = static_cast<double>(geometry.rows() * geometry.columns()) *
                      static_cast<double>(geometry.depth());
  return work >= kLeastBlasWork &&
         std::min({geometry.rows(), geometry.columns(), geometry.depth()}) > kSkinnySize;
}

bool has_ignored_addend(const Gemm& product) {
  return product.addend != nullptr && is_zero(product.beta);
}

bool has_ignored_factors(const Gemm& product) {
  return is_zero(product.alpha) || product.geometry.depth() == 0;
}

/// Vectors run along the rows of the result, so a single column is better taken as a row.
bool is_better_transposed(const MatrixLayout& out) {
  return !out.has_dense_rows() || (out.columns == 1 && out.has_dense_columns());
}

bool is_normal(const Gemm& product) {
  return !has_ignored_addend(product) && !has_ignored_factors(product) &&
         !is_better_transposed(product.geometry.out());
}

/// The same product in the form that the methods take.
Gemm normalized(Gemm product) {
  GemmGeometry& geometry = product.geometry;
  if (has_ignored_addend(product)) product.addend = nullptr;
  if (has_ignored_factors(product)) {
    geometry = geometry.cropped(geometry.rows(), geometry.columns(), 0);
    product.alpha = 0;  // an infinite one must not turn the empty sum into NaN
  }
  if (is_better_transposed(geometry.out())) {
    geometry = geometry.transposed();
    std::swap(product.left, product.right);
  }
  return product;
}

struct Range {
  int64_t begin;
  int64_t size;
};

/// One of `count` nearly equal ranges that cover [0, size).
Range share_of(int64_t size, int64_t index, int64_t count) {
  const int64_t units = (size + kCutMultiple - 1) / kCutMultiple;
  const auto start = [&](int64_t i) {
    return std::min(size, (units / count * i + std::min(i, units % count)) * kCutMultiple);
  };
  return {start(index), start(index + 1) - start(index)};
}

/// The product that gives just these rows and columns of the result.
Gemm part_of(const Gemm& whole, Range rows, Range columns) {
  const GemmGeometry& geometry = whole.geometry;
  const int64_t bytes = element_size(whole.dtype);
  const auto advance = [&](const void* data, int64_t elements) {
    return static_cast<const char*>(data) + elements * bytes;
  };
  Gemm part = whole;
  part.geometry = geometry.cropped(rows.size, columns.size, geometry.depth());
  part.out =
      static_cast<char*>(whole.out) + geometry.out().offset(rows.begin, columns.begin) * bytes;
  if (geometry.depth() > 0) {
    part.left = advance(whole.left, geometry.left().offset(rows.begin, 0));
    part.right = advance(whole.right, geometry.right().offset(0, columns.begin));
  }
  if (whole.addend != nullptr) {
    part.addend = advance(whole.addend, geometry.addend().offset(rows.begin, columns.begin));
  }
  return part;
}

/// How many threads the product could keep busy. It may be a fraction.
double threads_worth(const GemmGeometry& geometry) {
  const auto rows = static_cast<double>(geometry.rows());
  const auto columns = static_cast<double>(geometry.columns());
  const auto depth = static_cast<double>(geometry.depth());
  const double elements = (rows + columns) * depth + rows * columns;
  return (rows * columns * depth + kWorkPerElement * elements) / kWorkPerThread;
}

struct Grid {
  int64_t rows;
  int64_t columns;
};

/// One part of the result for each thread. A thread reads all the rows and columns of the factors
/// that meet in its part, so the squarest parts read least.
Grid choose_grid(const GemmGeometry& geometry) {
  const auto rows = static_cast<double>(geometry.rows());
  const auto columns = static_cast<double>(geometry.columns());
  const int threads = omp_in_parallel() != 0 ? 1 : get_num_threads();
  const auto parts = static_cast<int64_t>(std::clamp<double>(threads_worth(geometry), 1, threads));

  const auto reads = [&](Grid grid) {
    return rows / static_cast<double>(grid.rows) + columns / static_cast<double>(grid.columns);
  };
  Grid best{1, parts};
  for (int64_t down = 2; down <= parts; ++down) {
    const Grid grid{down, parts / down};
    if (parts % down == 0 && reads(grid) < reads(best)) best = grid;
  }
  return best;
}

[[gnu::noinline]] void run_in_parts(const Gemm& product) {
  // The method follows from the whole, so that the thread count cannot change a result's bits.
  const GemmGeometry& geometry = product.geometry;
  const GemmMethod method = suits_dots(geometry) ? GemmMethod::Dots : GemmMethod::Blocked;
  const bool prefers_blas = suits_blas(geometry);

  const Grid grid = choose_grid(geometry);
  parallel_for(grid.rows * grid.columns, 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Range rows = share_of(geometry.rows(), index / grid.columns, grid.rows);
      const Range columns = share_of(geometry.columns(), index % grid.columns, grid.columns);
      if (rows.size == 0 || columns.size == 0) continue;
      const Gemm part = part_of(product, rows, columns);
      if (!prefers_blas || !try_blas_gemm(part)) simd_gemm(part, method);
    }
  });
}

[[gnu::noinline]] void run_normalized(const Gemm& product) {
  const Gemm normal = normalized(product);
  if (is_small(normal.geometry)) return simd_gemm(normal, GemmMethod::Small);
  run_in_parts(normal);
}

}  // namespace

void gemm(const Gemm& product) {
  // The first two cases skip copying the description, which takes as long as a small product does.
  if (suits_direct(product)) {
    simd_gemm(product, GemmMethod::Direct);
  } else if (is_small(product.geometry) && is_normal(product)) {
    simd_gemm(product, GemmMethod::Small);
  } else {
    run_normalized(product);
  }
}

int64_t batch_grain(const GemmGeometry& geometry, int64_t count) {
  const double worth = threads_worth(geometry) + kWorkPerCall / kWorkPerThread;
  const int64_t threads = get_num_threads();
  const bool shares_evenly = count % threads == 0 || count >= kProductsPerThread * threads;
  if (!shares_evenly && worth >= static_cast<double>(threads)) return count;
  return static_cast<int64_t>(std::ceil(1 / worth));
}

}  // namespace opsmith::cpu
