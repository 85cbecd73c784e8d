#include "reference.h"

#include <opsmith/core/make_tensor.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>

namespace opsmith::gemm_test {
namespace {

/// The offset of each element in row-major order, with the tensor broadcast to `sizes`.
std::vector<int64_t> offsets_of(const Tensor& tensor, IntList sizes) {
  std::vector<int64_t> offsets{0};
  for (int64_t dim = -std::ssize(sizes); dim < 0; ++dim) {
    const bool is_broadcast = dim < -tensor.dim() || tensor.size(dim) == 1;
    const int64_t stride = is_broadcast ? 0 : tensor.stride(dim);
    std::vector<int64_t> longer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < sizes.end()[dim]; ++i) {
        longer.push_back(offset + i * stride);
      }
    }
    offsets = std::move(longer);
  }
  return offsets;
}

template <class Wide>
std::vector<Wide> read(const Tensor& tensor, IntList sizes) {
  std::vector<Wide> values;
  visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
    for (const int64_t offset : offsets_of(tensor, sizes)) {
      values.push_back(cast_element<Wide>(tensor.data<T>()[offset]));
    }
  });
  return values;
}

template <class Wide>
struct Operands {
  std::vector<Wide> left;
  std::vector<Wide> right;
  std::vector<Wide> addend;
  Wide beta;
  Wide alpha;
};

template <class Wide>
std::vector<Wide> multiply(const Operands<Wide>& operands, size_t depth, size_t columns) {
  std::vector<Wide> result(operands.addend.size());
  for (size_t start = 0; start < result.size(); start += columns) {
    Wide* const row = &result[start];
    for (size_t k = 0; k < depth; ++k) {
      const Wide factor = operands.left[start / columns * depth + k];
      for (size_t column = 0; column < columns; ++column) {
        row[column] += factor * operands.right[k * columns + column];
      }
    }
  }
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = operands.alpha * result[i] + operands.beta * operands.addend[i];
  }
  return result;
}

template <class Wide>
Operands<Wide> operands_of(const Tensor& result, const Tensor& left, const Tensor& right,
                           OptionalTensor addend, Scalar beta, Scalar alpha) {
  return {read<Wide>(left, left.sizes()), read<Wide>(right, right.sizes()),
          addend ? read<Wide>(*addend, result.sizes()) : std::vector<Wide>(result.numel()),
          beta.to<Wide>(), alpha.to<Wide>()};
}

Operands<double> magnitudes_of(Operands<double> operands) {
  for (auto* values : {&operands.left, &operands.right, &operands.addend}) {
    for (double& value : *values) {
      value = std::abs(value);
    }
  }
  operands.alpha = std::abs(operands.alpha);
  operands.beta = std::abs(operands.beta);
  return operands;
}

/// The most that rounding `value` to the dtype can change it.
double rounding_error(double value, DType dtype) {
  if (dtype == DType::Float16) return std::max(std::abs(value) * 0x1p-11, 0x1p-25);
  if (dtype == DType::BFloat16) return std::abs(value) * 0x1p-8;
  return std::abs(value) * (dtype == DType::Float32 ? 0x1p-24 : 0x1p-53);
}

testing::AssertionResult mismatch(const Tensor& result, size_t index, Scalar got, Scalar wanted) {
  return testing::AssertionFailure() << "element " << index << " of " << describe(result) << " is "
                                     << to_string(got) << " and not " << to_string(wanted);
}

}  // namespace

Tensor random_strided(IntList sizes, IntList strides, DType dtype) {
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    (strides[dim] < 0 ? lowest : highest) += strides[dim] * std::max<int64_t>(sizes[dim] - 1, 0);
  }
  const int64_t bytes = (highest - lowest + 1) * element_size(dtype);
  auto* memory = static_cast<char*>(std::malloc(bytes));
  std::memset(memory, 0xFF, bytes);
  Tensor tensor = from_blob(memory - lowest * element_size(dtype), sizes, dtype,
                            {.strides = strides, .release = std::free, .context = memory});

  std::mt19937_64 random(bytes + 31 * std::hash<std::string>()(to_string(strides)));
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    T* const data = tensor.mutable_data<T>();
    for (const int64_t offset : offsets_of(tensor, sizes)) {
      const auto bits = static_cast<int64_t>(random());
      data[offset] = std::integral<T> ? cast_element<T>(bits)
                                      : cast_element<T>(static_cast<double>(bits) * 0x1p-63);
    }
  });
  return tensor;
}

Tensor random_dense(IntList sizes, DType dtype) {
  return random_strided(sizes, dense_strides(sizes), dtype);
}

Tensor random_matrix(int64_t rows, int64_t columns, DType dtype, Layout layout) {
  const auto with_strides = [&](int64_t row_stride, int64_t column_stride) {
    return random_strided({rows, columns}, {row_stride, column_stride}, dtype);
  };
  switch (layout) {
    case Layout::Rows:
      return with_strides(columns, 1);
    case Layout::Columns:
      return with_strides(1, rows);
    case Layout::PaddedRows:
      return with_strides(columns + 3, 1);
    case Layout::PaddedColumns:
      return with_strides(1, rows + 3);
    case Layout::Stepped:
      return with_strides(2 * columns + 1, 2);
    case Layout::Reversed:
      return with_strides(-columns, -1);
    case Layout::RepeatedRow:
      break;
  }
  return with_strides(0, 1);
}

Tensor filled(IntList sizes, double value, DType dtype) {
  Tensor tensor = allocate(sizes, dtype);
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    std::fill_n(tensor.mutable_data<T>(), tensor.numel(), cast_element<T>(value));
  });
  return tensor;
}

std::vector<double> values_of(const Tensor& tensor) { return read<double>(tensor, tensor.sizes()); }

testing::AssertionResult is_product(const Tensor& result, const Tensor& left, const Tensor& right,
                                    OptionalTensor addend, Scalar beta, Scalar alpha) {
  const DType dtype = left.dtype();
  const int64_t depth = right.size(0);
  const int64_t columns = right.dim() == 2 ? right.size(1) : 1;
  Dims sizes = left.sizes().drop_last(1);
  sizes.append(right.sizes().drop_first(1));
  if (result.dtype() != dtype || sizes != result.sizes()) {
    return testing::AssertionFailure() << "the result is " << describe(result) << " and not "
                                       << dtype_name(dtype) << to_string(sizes);
  }

  if (is_integer(dtype)) {
    const auto operands = operands_of<uint64_t>(result, left, right, addend, beta, alpha);
    const auto wanted = multiply(operands, depth, columns);
    const auto got = read<uint64_t>(result, sizes);
    const uint64_t mask = UINT64_MAX >> (64 - 8 * element_size(dtype));
    for (size_t i = 0; i < got.size(); ++i) {
      if (((got[i] ^ wanted[i]) & mask) != 0) {
        return mismatch(result, i, got[i] & mask, wanted[i] & mask);
      }
    }
    return testing::AssertionSuccess();
  }

  const auto operands = operands_of<double>(result, left, right, addend, beta, alpha);
  const auto wanted = multiply(operands, depth, columns);
  const auto magnitudes = multiply(magnitudes_of(operands), depth, columns);
  const auto got = values_of(result);
  // The errors of a sum with random signs stay within a few roundings of its terms' total size.
  const double sum_error = 8 * (dtype == DType::Float64 ? 0x1p-53 : 0x1p-24);
  for (size_t i = 0; i < got.size(); ++i) {
    const double tolerance = sum_error * magnitudes[i] + rounding_error(wanted[i], dtype);
    if (!(std::abs(got[i] - wanted[i]) <= tolerance)) return mismatch(result, i, got[i], wanted[i]);
  }
  return testing::AssertionSuccess();
}

}  // namespace opsmith::gemm_test
