#include <opsmith/core/make_tensor.h>
#include <opsmith/core/parallel.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/gemm/dots.h>
#include <opsmith/kernels/cpu/sequence/repeated_factor.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>

namespace opsmith::cpu {
namespace {

/// Up to this many sequences, a tile of sums is too small to hide the latency of a multiply-add.
constexpr int64_t kMostDotBatch = 2;

/// Up to this many rows in all steps together, packing costs more than it saves.
constexpr int64_t kMostUnpackedRows = 16;

/// A slice of a panel, and the rows that go by it, stay in the L2 cache.
constexpr int64_t kSliceDepth = 512;
constexpr int64_t kBlockRows = 96;

/// A panel is as wide as one tile of float32 sums, which then reads it as a single stream.
constexpr int64_t kWidestPanel = 64;

/// With fewer rows there is too little arithmetic to hide the fetching of the next panel behind.
constexpr int64_t kLeastFetchingRows = 32;

}  // namespace

RepeatedFactor::RepeatedFactor(const Tensor& matrix, int64_t groups, const TimeSteps& steps)
    : dtype_(matrix.dtype()),
      depth_(matrix.size(0)),
      groups_(groups),
      group_columns_(matrix.size(1) / groups),
      panel_columns_(vector_bytes() >= 64 ? kWidestPanel : kPackedMultiple),
      has_panels_(steps.batch > kMostDotBatch && steps.rows > kMostUnpackedRows) {
  if (matrix.numel() == 0) return;
  if (has_panels_) {
    pack_panels({matrix.data(), dtype_, matrix.stride(1), matrix.stride(0)});
    return;
  }
  storage_ = matrix;
  if (matrix.strides() != IntList{1, depth_}) {
    storage_ = allocate(matrix.sizes(), dtype_, kCpu, {1, depth_});
    cpu::copy(storage_, matrix);
  }
  data_ = const_cast<char*>(static_cast<const char*>(storage_.data()));
}

void RepeatedFactor::pack_panels(const Source& matrix) {
  const int64_t panels = divide_up(group_columns_, panel_columns_);
  storage_ = allocate({groups_, panels, depth_, panel_columns_}, dtype_);
  data_ = static_cast<char*>(storage_.mutable_data());
  parallel_for(groups_ * panels, grain_for(depth_ * panel_columns_),
               [&](int64_t begin, int64_t end) {
                 for (int64_t index = begin; index < end; ++index) {
                   const int64_t group = index / panels;
                   const int64_t column = index % panels * panel_columns_;
                   pack(wide_word(dtype_), panel(group, column), panel_columns_,
                        matrix.at(0, group * group_columns_ + column), depth_,
                        std::min(panel_columns_, group_columns_ - column));
                 }
               });
}

char* RepeatedFactor::panel(int64_t group, int64_t column) const {
  const int64_t columns_before = group * round_up(group_columns_, panel_columns_) + column;
  return data_ + columns_before * depth_ * element_size(dtype_);
}

void RepeatedFactor::multiply_by_panel(const Target& out, const Source& left, int64_t rows,
                                       int64_t columns, const char* panel,
                                       const char* next_panel) const {
  const int64_t size = element_size(dtype_);
  const int64_t row_bytes = panel_columns_ * size;
  // The inner loops would write past the end of a ragged panel.
  alignas(64) double spare[kBlockRows * kWidestPanel];
  const bool is_ragged = columns % kColumnMultiple != 0;
  const Target sums = is_ragged ? Target{spare, dtype_, 1, panel_columns_} : out;
  for (int64_t k = 0; k < depth_; k += kSliceDepth) {
    const int64_t depth = std::min(kSliceDepth, depth_ - k);
    const char* const upcoming = k + depth < depth_ ? panel + (k + depth) * row_bytes : next_panel;
    const bool fetches = upcoming != nullptr && rows >= kLeastFetchingRows;
    multiply_panel({.word = wide_word(dtype_),
                    .left = {left.at(0, k).data, left.row_stride * size, size},
                    .right = panel + k * row_bytes,
                    .right_stride = panel_columns_,
                    .sums = sums.data,
                    .sums_stride = sums.row_stride,
                    .rows = rows,
                    .columns = round_up(columns, kColumnMultiple),
                    .depth = depth,
                    .accumulates = k > 0,
                    .upcoming = {upcoming, fetches ? 1 : 0, depth * row_bytes}});
  }
  if (is_ragged) convert(out, sums, columns, rows);
}

void RepeatedFactor::multiply(void* out, const void* left, const StepPart& part) const {
  const Target all_sums{out, dtype_, 1, groups_ * group_columns_};
  const Source all_rows{left, dtype_, 1, depth_};
  const int64_t columns = part.end_column - part.first_column;
  const auto group_at = [&](int64_t turn) { return is_turned_ ? groups_ - 1 - turn : turn; };
  for (int64_t row = part.first_row; row < part.end_row; row += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, part.end_row - row);
    for (int64_t turn = 0; turn < groups_; ++turn) {
      const int64_t group = group_at(turn);
      const int64_t first = group * group_columns_ + part.first_column;
      const Target sums = all_sums.at(row, first);
      if (depth_ == 0) {
        static constexpr double kZero = 0;
        convert(sums, {&kZero, DType::Float64, 0, 0}, columns, rows);
      } else if (!has_panels_) {
        multiply_dots({.left = all_rows.at(row, 0),
                       .right = Source{data_, dtype_, depth_, 1}.at(0, first),
                       .sums = sums.data,
                       .sums_stride = sums.row_stride,
                       .rows = rows,
                       .columns = columns,
                       .depth = depth_});
      } else {
        const char* const next_group =
            turn + 1 < groups_ ? panel(group_at(turn + 1), part.first_column) : nullptr;
        for (int64_t done = 0; done < columns; done += panel_columns_) {
          const int64_t column = part.first_column + done;
          const int64_t rest = columns - done;
          multiply_by_panel(
              sums.at(0, done), all_rows.at(row, 0), rows, std::min(panel_columns_, rest),
              panel(group, column),
              rest > panel_columns_ ? panel(group, column + panel_columns_) : next_group);
        }
      }
    }
  }
}

}  // namespace opsmith::cpu
