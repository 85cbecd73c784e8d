// The product of two vectors. A long one is cut into pieces, for the threads and for accuracy.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/copy/convert.h>
#include <opsmith/kernels/cpu/gemm/gemm.h>
#include <opsmith/kernels/cpu/support/scratch.h>

#include <algorithm>

namespace opsmith::cpu {
namespace {

constexpr int64_t kPieceLength = 2048;
constexpr int64_t kPiecesPerThread = 16;

void multiply(void* out, const Source& left, const Source& right, int64_t length) {
  gemm({.geometry = {{}, {1, length, 0, left.stride}, {length, 1, right.stride, 0}},
        .dtype = left.dtype,
        .out = out,
        .left = left.data,
        .right = right.data});
}

/// `length` elements of `vector` from `first` on, packed as T. They are in `buffer` if need be.
template <class T>
Source packed_piece(const Source& vector, int64_t first, int64_t length, Scratch<T>& buffer) {
  const Source piece = vector.at(0, first);
  if (piece.dtype == dtype_of<T> && piece.stride == 1) return piece;
  convert({buffer.data(), dtype_of<T>}, piece, length);
  return {buffer.data(), dtype_of<T>};
}

template <class T>
double multiply_in_pieces(const Source& left, const Source& right, int64_t length) {
  const int64_t pieces = (length - 1) / kPieceLength + 1;
  Scratch<T> sums(pieces);
  parallel_for(pieces, kPiecesPerThread, [&](int64_t begin, int64_t end) {
    Scratch<T> left_buffer(kPieceLength);
    Scratch<T> right_buffer(kPieceLength);
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t first = piece * kPieceLength;
      const int64_t count = std::min(kPieceLength, length - first);
      multiply(sums.data() + piece, packed_piece(left, first, count, left_buffer),
               packed_piece(right, first, count, right_buffer), count);
    }
  });

  double total = 0;
  for (int64_t piece = 0; piece < pieces; ++piece) {
    total += sums.data()[piece];
  }
  return total;
}

}  // namespace

void dot(const Tensor& out, const Tensor& self, const Tensor& tensor) {
  const Source left{self.data(), self.dtype(), self.stride(0)};
  const Source right{tensor.data(), tensor.dtype(), tensor.stride(0)};
  const int64_t length = self.numel();
  if (length <= kPieceLength || !is_floating(out.dtype())) {
    return multiply(out.mutable_data(), left, right, length);
  }
  const double total = out.dtype() == DType::Float64
                           ? multiply_in_pieces<double>(left, right, length)
                           : multiply_in_pieces<float>(left, right, length);
  store_run(&total, out.mutable_data(), out.dtype(), 1, 1);
}

}  // namespace opsmith::cpu
