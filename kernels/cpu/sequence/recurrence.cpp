// The time steps of a recurrent layer. Threads share each step by units, so that each keeps its own
// weights in its cache, and computes the gates of the sums that it has just made.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/recurrence_walk.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/sequence/repeated_factor.h>
#include <opsmith/kernels/cpu/support/selected.h>

#include <cstring>

namespace opsmith::cpu {
namespace {

/// Multiply-adds that are worth a thread which has only just finished the last step.
constexpr int64_t kWorkPerThread = 1 << 17;

/// Fetching a weight takes about as long as multiplying so many rows by it.
constexpr int64_t kRowsPerFetch = 3;

/// A gate, or its gradient, takes about as long as this many multiply-adds.
constexpr int64_t kWorkPerGate = 32;

/// Calls `visit(part)` on threads, for parts that start at a `multiple` of the columns. An element
/// of the step takes `work` multiply-adds.
template <class Visit>
void for_each_part(int64_t rows, int64_t columns, int64_t multiple, int64_t work,
                   const Visit& visit) {
  if (columns == 0) return;
  if (rows > columns) {
    return parallel_for(rows, divide_up(kWorkPerThread, columns * work),
                        [&](int64_t begin, int64_t end) { visit({begin, end, 0, columns}); });
  }
  const int64_t grain = divide_up(kWorkPerThread, (rows + kRowsPerFetch) * multiple * work);
  parallel_for(divide_up(columns, multiple), grain, [&](int64_t begin, int64_t end) {
    visit({0, rows, begin * multiple, std::min(columns, end * multiple)});
  });
}

template <class T>
struct StepKernels {
  using Element = T;
  using Factor = RepeatedFactor;

  static void copy(T* to, const T* from, int64_t count) { memcpy(to, from, count * sizeof(T)); }

  static void multiply(T* out, const T* left, int64_t rows, const Factor& factor) {
    for_each_part(rows, factor.group_columns(), factor.panel_columns(), factor.depth() + 1,
                  [&](const StepPart& part) { factor.multiply(out, left, part); });
  }

  static void advance(const CellStep<T>& step, const T* hidden, Factor& factor) {
    const auto gates = CellLoops<T>::best().advance;
    for_each_part(step.rows, step.units, factor.panel_columns(),
                  factor.groups() * (factor.depth() + kWorkPerGate), [&](const StepPart& part) {
                    factor.multiply(step.hidden_terms, hidden, part);
                    gates(step, part);
                  });
    factor.turn();
  }

  static void retreat(const CellStepBackward<T>& step) {
    const auto gates = CellLoops<T>::best().retreat;
    for_each_part(step.rows, step.units, kPackedMultiple, gate_count(step.cell) * kWorkPerGate,
                  [&](const StepPart& part) { gates(step, part); });
  }
};

}  // namespace

void recurrence(const Tensor& output, const Tensor& last_hidden, const Tensor& last_memory,
                const Tensor& previous, const Tensor& kept, const Tensor& unprojected,
                std::string_view cell, const Tensor& input_terms, const Tensor& hidden,
                OptionalTensor memory, const Tensor& weight, OptionalTensor bias,
                OptionalTensor projection, IntList batch_sizes, bool reverse, bool /*keeps*/) {
  const RecurrentLayer layer{
      parse_cell(cell), {output.size(0), hidden.size(0), batch_sizes}, reverse, weight, projection};
  const RecurrenceResults results{output, last_hidden, last_memory, previous, kept, unprojected};
  if (output.dtype() == DType::Float32) {
    return walk_forward<StepKernels<float>>(layer, input_terms, hidden, memory, bias, results);
  }
  only_for<DType::Float64>();
  walk_forward<StepKernels<double>>(layer, input_terms, hidden, memory, bias, results);
}

void recurrence_backward(const Tensor& of_input_terms, const Tensor& of_first_hidden,
                         const Tensor& of_first_memory, const Tensor& of_hidden_terms,
                         const Tensor& of_carried, std::string_view cell,
                         const Tensor& of_unprojected, const Tensor& of_hidden,
                         const Tensor& of_memory, const Tensor& kept, const Tensor& weight,
                         OptionalTensor projection, IntList batch_sizes, bool reverse) {
  const RecurrentLayer layer{parse_cell(cell),
                             {kept.size(0), of_hidden.size(0), batch_sizes},
                             reverse,
                             weight,
                             projection};
  const RecurrenceGradients results{of_input_terms, of_first_hidden, of_first_memory,
                                    of_hidden_terms, of_carried};
  if (kept.dtype() == DType::Float32) {
    return walk_backward<StepKernels<float>>(layer, of_unprojected, of_hidden, of_memory, kept,
                                             results);
  }
  only_for<DType::Float64>();
  walk_backward<StepKernels<double>>(layer, of_unprojected, of_hidden, of_memory, kept, results);
}

}  // namespace opsmith::cpu
