// softmax and log_softmax: chooses between the loops for rows and for columns, and spreads them
// over threads.
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/normalize/softmax_loops.h>

namespace opsmith::cpu {
namespace {

/// The lanes of the widest vector. A narrower strip would waste them, and part of a cache line.
constexpr int64_t kMinStripWidth = 16;
constexpr int64_t kMaxSharedRow = 2048;  // in longer rows, threads write to different pages
constexpr int64_t kMaxStripElements = int64_t{1} << 20;

int64_t product(IntList sizes) {
  int64_t result = 1;
  for (const int64_t size : sizes) {
    result *= size;
  }
  return result;
}

void along_rows(const PackedOperands& operands, int64_t rows, int64_t length, SoftmaxForm form) {
  parallel_for(rows, grain_for(length), [&](int64_t begin, int64_t end) {
    softmax_rows(operands, length, begin, end, form);
  });
}

void along_columns(const PackedOperands& operands, int64_t matrices, int64_t length,
                   int64_t columns, SoftmaxForm form) {
  // Wide strips read memory best, but need scratch memory of their size, and a few of them do not
  // share out evenly.
  ColumnStrips strips{length, columns, ColumnStrips::kMaxWidth};
  const int64_t threads = get_num_threads();
  const auto is_uneven = [&] {
    const int64_t count = matrices * strips.per_matrix();
    return count < 4 * threads && count % threads != 0;
  };
  while (strips.width > kMinStripWidth &&
         (length > kMaxStripElements / strips.width || is_uneven())) {
    strips.width /= 2;
  }

  // Threads that write parts of the same short rows take cache lines from each other, which costs
  // more than computing each exponential twice. So they measure by columns and write by rows.
  const int64_t grain = grain_for(length * strips.width);
  Tensor measures;
  if (threads > 1 && matrices == 1 && columns <= kMaxSharedRow &&
      strips.per_matrix() / 2 >= grain) {
    measures = allocate({2, strips.pitch()}, promote_types(operands.out_dtype, DType::Float32));
    strips.measures = measures.mutable_data();
  }
  parallel_for(matrices * strips.per_matrix(), grain, [&](int64_t begin, int64_t end) {
    softmax_columns(operands, strips, begin, end, form);
  });
  if (!measures.defined()) return;
  parallel_for(length, grain_for(columns), [&](int64_t begin, int64_t end) {
    softmax_measured_rows(operands, strips, begin, end, form);
  });
}

/// A few long columns would leave most lanes idle, so they are copied into rows and back.
void along_transposed_columns(const Tensor& out, const Tensor& self, int64_t dim,
                              SoftmaxForm form) {
  const int64_t length = self.size(dim);
  Dims other_sizes = self.sizes();
  other_sizes.erase(dim);
  Dims strides = dense_strides(other_sizes);
  for (int64_t& stride : strides) {
    stride *= length;
  }
  strides.insert(dim, 1);

  const Tensor rows = allocate(self.sizes(), out.dtype(), kCpu, strides);
  cpu::copy(rows, self);
  along_rows({rows.data(), rows.mutable_data(), rows.dtype(), rows.dtype()}, rows.numel() / length,
             length, form);
  cpu::copy(out, rows);
}

void along_dim(const Tensor& out, const Tensor& self, int64_t dim, SoftmaxForm form) {
  if (self.dim() == 0) return along_rows(pack_operands(out, self), 1, 1, form);
  dim = wrap_dim(dim, self.dim());
  const int64_t outer = product(self.sizes().first(dim));
  const int64_t length = self.sizes()[dim];
  const int64_t inner = product(self.sizes().drop_first(dim + 1));
  if (inner == 1) {
    along_rows(pack_operands(out, self), outer, length, form);
  } else if (inner < kMinStripWidth / 2 && length >= 4 * kMinStripWidth) {
    along_transposed_columns(out, self, dim, form);
  } else {
    along_columns(pack_operands(out, self), outer, length, inner, form);
  }
}

}  // namespace

void softmax(const Tensor& out, const Tensor& self, int64_t dim) {
  along_dim(out, self, dim, SoftmaxForm::Plain);
}

void log_softmax(const Tensor& out, const Tensor& self, int64_t dim) {
  along_dim(out, self, dim, SoftmaxForm::Log);
}

}  // namespace opsmith::cpu
