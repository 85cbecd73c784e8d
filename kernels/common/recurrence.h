// What every part of a recurrent layer agrees on: the kinds of cell, and where the time steps lie.
#pragma once

#include <opsmith/core/error.h>
#include <opsmith/core/list.h>

#include <algorithm>
#include <string_view>

namespace opsmith::inline kernel_detail {

enum class Cell : uint8_t { Lstm, Gru, Tanh, Relu };

inline Cell parse_cell(std::string_view name) {
  if (name == "lstm") return Cell::Lstm;
  if (name == "gru") return Cell::Gru;
  if (name == "tanh") return Cell::Tanh;
  if (name == "relu") return Cell::Relu;
  throw ValueError("cell must be 'lstm', 'gru', 'tanh' or 'relu', but is '", name, "'");
}

/// In PyTorch's order: input, forget, candidate and output, or reset, update and candidate.
constexpr int64_t gate_count(Cell cell) {
  if (cell == Cell::Lstm) return 4;
  return cell == Cell::Gru ? 3 : 1;
}

/// Whether a unit hands a value to itself, past the weights. An LSTM's is its cell state. A GRU's
/// is a second copy of its hidden state, so that the two kinds take the same steps.
constexpr bool has_memory(Cell cell) { return cell == Cell::Lstm || cell == Cell::Gru; }

/// How many values of a unit each step keeps for backward. An LSTM keeps its gates and its old
/// memory. So does a GRU, with its candidate's hidden term between them. The others keep the
/// result.
constexpr int64_t kept_count(Cell cell) { return has_memory(cell) ? 5 : 1; }

/// Sequences in the rows of one matrix: a row of each for the first step, then a row of each that
/// has a second step, and so on. The longest sequences come first.
struct TimeSteps {
  int64_t rows;
  int64_t batch;
  IntList batch_sizes;  // the rows of each step; if empty, a whole batch for as long as they last

  /// Calls `visit(first_row, row_count)` for each step that has rows.
  template <class Visit>
  void for_each(bool backwards, const Visit& visit) const {
    if (rows == 0) return;
    const int64_t count = batch_sizes.empty() ? (rows - 1) / batch + 1 : std::ssize(batch_sizes);
    int64_t done = 0;
    for (int64_t turn = 0; turn < count; ++turn) {
      const int64_t step = backwards ? count - 1 - turn : turn;
      const int64_t size =
          batch_sizes.empty() ? std::min(batch, rows - step * batch) : batch_sizes[step];
      if (size > 0) visit(backwards ? rows - done - size : done, size);
      done += size;
    }
  }
};

inline void check_batch_sizes(IntList batch_sizes, int64_t rows, int64_t batch) {
  if (!batch_sizes.empty() && batch_sizes[0] != batch) {
    throw ValueError("batch_sizes must start with the ", batch, " sequences of hx, but holds ",
                     batch_sizes[0]);
  }
  int64_t before = batch;
  int64_t total = 0;
  for (const int64_t size : batch_sizes) {
    if (size < 0 || size > before) {
      throw ValueError("batch_sizes must not grow or be negative, but holds ", size, " after ",
                       before);
    }
    if (__builtin_add_overflow(total, size, &total)) {
      throw ValueError("the sum of batch_sizes overflows a 64-bit count");
    }
    before = size;
  }
  if (total != rows) {
    throw ValueError("batch_sizes must add up to the ", rows,
                     " rows of data, but holds a total of ", total);
  }
}

}  // namespace opsmith::inline kernel_detail
