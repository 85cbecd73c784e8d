#include <opsmith/infer/formula/launch.h>
#include <opsmith/kernels/cuda/formula/layout.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace opsmith::cuda::formula {
namespace {

constexpr int64_t kOctet = int64_t{2} * kQuad;

/// In a shorter loop, another launch for the ragged end would cost more than quads save.
constexpr int64_t kLeastTrimmed = int64_t{1} << 20;

uint64_t bits_of(Scalar number, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    const T value = number.to<T>();
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
  });
}

Scalar number_in(const Tensor& tensor) {
  return visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
    std::conditional_t<std::same_as<T, bool>, uint8_t, T> value;
    std::memcpy(static_cast<void*>(&value), tensor.data(), sizeof value);  // it may be misaligned
    return Scalar(static_cast<T>(value));
  });
}

Piece slice(const Piece& whole, int cut_dim, int64_t begin, int64_t end) {
  const StridedLoop& loop = whole.loop;
  Dims sizes;
  for (int dim = loop.rank() - 1; dim >= 0; --dim) {
    sizes.push_back(dim == cut_dim ? end - begin : loop.size(dim));
  }
  Piece piece{StridedLoop(sizes), {}};
  for (int operand = 0; operand < loop.operands(); ++operand) {
    Dims strides;
    for (int dim = loop.rank() - 1; dim >= 0; --dim) {
      strides.push_back(loop.stride(operand, dim));
    }
    piece.loop.add(sizes, strides);
    piece.offsets[operand] = whole.offsets[operand] + begin * loop.stride(operand, cut_dim);
  }
  piece.loop.merge();
  return piece;
}

/// The dimension that takes an offset, or the count of elements, furthest.
int widest_dim(const StridedLoop& loop) {
  int widest = 0;
  int64_t most = 0;
  for (int dim = 0; dim < loop.rank(); ++dim) {
    int64_t stride = 1;
    for (int operand = 0; operand < loop.operands(); ++operand) {
      stride = std::max(stride, std::abs(loop.stride(operand, dim)));
    }
    if (const int64_t reach = (loop.size(dim) - 1) * stride; reach > most) {
      most = reach;
      widest = dim;
    }
  }
  return widest;
}

void add_pieces(const Piece& whole, bool trims, std::vector<Piece>& pieces) {
  const StridedLoop& loop = whole.loop;
  const auto cut = [&](int dim, int64_t at) {
    add_pieces(slice(whole, dim, 0, at), trims, pieces);
    add_pieces(slice(whole, dim, at, loop.size(dim)), trims, pieces);
  };
  if (!loop.fits_in_32_bits()) {
    const int dim = widest_dim(loop);
    const int64_t half = loop.size(dim) / 2;
    cut(dim, half < kOctet ? half : half - half % kOctet);
  } else if (trims && loop.rank() == 1 && loop.size(0) > kLeastTrimmed &&
             loop.size(0) % kOctet != 0) {
    cut(0, loop.size(0) - loop.size(0) % kOctet);
  } else {
    pieces.push_back(whole);
  }
}

/// The dtypes that `Quads` in access.cuh converts.
bool suits_quads(DType dtype, DType compute, bool is_output) {
  if (dtype == DType::Bool) return true;
  if (!is_floating(compute)) return dtype == DType::Int32 || dtype == DType::UInt8;
  return dtype == DType::Float32 || is_reduced_float(dtype) ||
         (dtype == DType::UInt8 && !is_output);
}

/// Whether each row of the operand starts at a multiple of `count` elements.
bool has_aligned_rows(const Operands& operands, int index, const PackingQuery& query,
                      int64_t count) {
  const Operand& operand = operands.of[index];
  int64_t strides = 0;
  for (int dim = 1; dim < query.loop.rank(); ++dim) {
    strides |= query.loop.stride(index, dim);
  }
  for (int dim = 0; query.beside != nullptr && dim < query.beside->rank(); ++dim) {
    strides |= query.beside->stride(index, dim);
  }
  const auto address = reinterpret_cast<intptr_t>(operand.data);
  return strides % count == 0 && (address & (count * operand.width - 1)) == 0;
}

}  // namespace

Operand operand_at(const void* data, DType dtype) {
  return {static_cast<char*>(const_cast<void*>(data)), 0, dtype,
          static_cast<uint8_t>(element_size(dtype)), Move::One};
}

Operands operands_of(const FormulaCall& call) {
  Operands operands{1, {operand_at(call.output.data(), call.output.dtype())}};
  for (const Tensor* input : call.inputs) {
    Operand& operand = operands.of[operands.count++];
    if (input->device().is_cpu()) {
      operand = {nullptr, bits_of(number_in(*input), call.compute), call.compute, 0, Move::Nothing};
    } else {
      operand = operand_at(input->data(), input->dtype());
    }
  }
  return operands;
}

Scalars scalars_of(const FormulaCall& call, DType dtype) {
  Scalars scalars{};
  for (size_t i = 0; i < call.scalars.size(); ++i) {
    scalars.bits[i] = bits_of(call.scalars[i], dtype);
  }
  return scalars;
}

FaultSink sink_of(const FormulaCall& call) {
  if (call.formula.requirements.empty() && !call.formula.divides) return {};
  const auto raise = [](const Fault& fault) {
    detail::throw_faults(*static_cast<const detail::Formula*>(fault.context),
                         static_cast<uint32_t>(fault.value));
  };
  return fault_sink(raise, &call.formula);
}

std::vector<Piece> cut_into_pieces(const StridedLoop& loop, bool trims) {
  std::vector<Piece> pieces;
  add_pieces({loop, {}}, trims, pieces);
  return pieces;
}

Operands advanced(Operands operands, const Piece& piece) {
  for (int index = 0; index < operands.count; ++index) {
    operands.of[index].data += piece.offsets[index] * operands.of[index].width;
  }
  return operands;
}

Packing choose_packing(Operands& operands, const PackingQuery& query) {
  const StridedLoop& loop = query.loop;
  if (loop.size(0) % kQuad != 0) return Packing::Singles;
  const int first = query.packs_output ? 0 : 1;

  // Beside a 32-bit operand, paired spots would leave gaps in each of its accesses.
  bool has_octets = query.allows_octets && loop.size(0) % kOctet == 0;
  for (int index = first; index < operands.count; ++index) {
    const Operand& operand = operands.of[index];
    if (operand.move == Move::Nothing) continue;
    if (!suits_quads(operand.dtype, query.compute, index == 0)) return Packing::Singles;
    if (loop.stride(index, 0) == 0) continue;
    if (loop.stride(index, 0) != 1 || !has_aligned_rows(operands, index, query, kQuad)) {
      return Packing::Singles;
    }
    has_octets =
        has_octets && operand.width <= 2 && has_aligned_rows(operands, index, query, kOctet);
  }

  for (int index = first; index < operands.count; ++index) {
    Operand& operand = operands.of[index];
    if (loop.stride(index, 0) == 0) continue;
    operand.move = has_octets && operand.width == 2 ? Move::Octet : Move::Quad;
  }
  return has_octets ? Packing::Octets : Packing::Quads;
}

}  // namespace opsmith::cuda::formula
