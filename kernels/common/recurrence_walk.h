// The walk through the time steps of a recurrent layer, forward and backward, for any back end.
//
// The states have a row for each sequence, and a step changes the first few. So a sequence that has
// ended keeps its last state, and one that has yet to begin keeps its first.
//
// A `Kernels` class gives, for packed matrices of its `Element`:
//   Factor(matrix, groups, steps)      the right factor of a product that each step takes
//   multiply(out, left, rows, factor)
//   advance(step, hidden, factor)      the product into `step.hidden_terms`, and then the gates
//   retreat(step)                      the gradients of the gates
//   copy(to, from, count)
#pragma once

#include <opsmith/core/arguments.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels/common/cell_step.h>

namespace opsmith::inline kernel_detail {

/// The arguments that `_recurrence` shares with its gradient.
struct RecurrentLayer {
  Cell cell;
  TimeSteps steps;
  bool reverse;
  const Tensor& weight;
  OptionalTensor projection;

  int64_t terms() const { return weight.size(0); }
  int64_t units() const { return terms() / gate_count(cell); }
  int64_t width() const { return weight.size(1); }  // of the hidden state
};

/// The results of `_recurrence`.
struct RecurrenceResults {
  const Tensor& output;
  const Tensor& hidden;
  const Tensor& memory;
  const Tensor& previous;
  const Tensor& kept;
  const Tensor& unprojected;
};

/// The results of `_recurrence_steps_backward`.
struct RecurrenceGradients {
  const Tensor& of_input_terms;
  const Tensor& of_hidden;
  const Tensor& of_memory;
  const Tensor& of_hidden_terms;
  const Tensor& of_carried;
};

namespace recurrence_detail {

inline Tensor packed(const Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor;
  return allocate(tensor.sizes(), tensor.dtype(), tensor.device()).copy_(tensor);
}

inline Tensor transposed(const Tensor& matrix) {
  return make_view(matrix, {matrix.size(1), matrix.size(0)}, {matrix.stride(1), matrix.stride(0)});
}

/// The rows of a packed matrix. Those of an empty one are null.
template <class T>
class Rows {
 public:
  explicit Rows(const Tensor& matrix) : width_(matrix.size(-1)) {
    if (matrix.numel() == 0) return;
    if constexpr (std::is_const_v<T>) {
      data_ = matrix.data<std::remove_const_t<T>>();
    } else {
      data_ = matrix.mutable_data<T>();
    }
  }

  T* operator[](int64_t row) const { return data_ != nullptr ? data_ + row * width_ : nullptr; }

 private:
  T* data_ = nullptr;
  int64_t width_;
};

}  // namespace recurrence_detail

template <class Kernels>
void walk_forward(const RecurrentLayer& layer, const Tensor& input_terms, const Tensor& hidden,
                  OptionalTensor memory, OptionalTensor bias, const RecurrenceResults& results) {
  using namespace recurrence_detail;
  using T = typename Kernels::Element;
  const TimeSteps& steps = layer.steps;
  typename Kernels::Factor weight(transposed(packed(layer.weight)), gate_count(layer.cell), steps);
  std::optional<typename Kernels::Factor> projection;
  if (layer.projection) projection.emplace(transposed(packed(*layer.projection)), 1, steps);

  results.hidden.copy_(hidden);
  if (memory) results.memory.copy_(*memory);
  const Tensor packed_terms = packed(input_terms);
  const Tensor packed_bias = bias ? packed(*bias) : Tensor();
  const Tensor hidden_terms =
      allocate({steps.batch, layer.terms()}, dtype_of<T>, input_terms.device());
  const Rows<const T> terms(packed_terms);
  const Rows<T> output(results.output);
  const Rows<T> previous(results.previous);
  const Rows<T> kept(results.kept);
  const Rows<T> unprojected(projection ? results.unprojected : results.output);
  CellStep<T> step{};
  step.cell = layer.cell;
  step.units = layer.units();
  step.hidden_terms = Rows<T>(hidden_terms)[0];
  step.bias = bias ? packed_bias.data<T>() : nullptr;
  step.memory = Rows<T>(results.memory)[0];

  // A step reads the output of the last, which goes to the state only when the batch changes.
  T* const state = Rows<T>(results.hidden)[0];
  const T* latest = state;
  const auto update_state = [&] {
    if (latest != state) Kernels::copy(state, latest, step.rows * layer.width());
    latest = state;
  };
  steps.for_each(layer.reverse, [&](int64_t first, int64_t rows) {
    if (rows != step.rows) update_state();
    if (previous[first] != nullptr) Kernels::copy(previous[first], latest, rows * layer.width());
    step.rows = rows;
    step.input_terms = terms[first];
    step.hidden = unprojected[first];
    step.kept = kept[first];
    Kernels::advance(step, latest, weight);
    if (projection) Kernels::multiply(output[first], step.hidden, rows, *projection);
    latest = output[first];
  });
  update_state();
}

template <class Kernels>
void walk_backward(const RecurrentLayer& layer, const Tensor& of_unprojected,
                   const Tensor& of_last_hidden, const Tensor& of_last_memory, const Tensor& kept,
                   const RecurrenceGradients& results) {
  using namespace recurrence_detail;
  using T = typename Kernels::Element;
  const TimeSteps& steps = layer.steps;
  typename Kernels::Factor weight(packed(layer.weight), 1, steps);
  std::optional<typename Kernels::Factor> projection;
  if (layer.projection) projection.emplace(packed(*layer.projection), 1, steps);

  results.of_hidden.copy_(of_last_hidden);
  results.of_memory.copy_(of_last_memory);
  const Tensor packed_gradient = packed(of_unprojected);
  const Tensor packed_kept = packed(kept);
  const Tensor before_projection =
      allocate({projection ? steps.batch : 0, layer.units()}, dtype_of<T>, kept.device());
  const Rows<const T> of_output(packed_gradient);
  const Rows<const T> kept_rows(packed_kept);
  const Rows<T> of_input_terms(results.of_input_terms);
  const Rows<T> of_hidden_terms(layer.cell == Cell::Gru ? results.of_hidden_terms
                                                        : results.of_input_terms);
  const Rows<T> of_carried(results.of_carried);
  T* const of_state = Rows<T>(results.of_hidden)[0];
  T* const of_hidden = projection ? Rows<T>(before_projection)[0] : of_state;
  T* const of_memory = Rows<T>(results.of_memory)[0];

  steps.for_each(!layer.reverse, [&](int64_t first, int64_t rows) {
    if (of_carried[first] != nullptr) {
      Kernels::copy(of_carried[first], of_state, rows * layer.width());
    }
    if (projection) Kernels::multiply(of_hidden, of_state, rows, *projection);
    Kernels::retreat({.cell = layer.cell,
                      .rows = rows,
                      .units = layer.units(),
                      .kept = kept_rows[first],
                      .of_output = of_output[first],
                      .of_hidden = of_hidden,
                      .of_memory = of_memory,
                      .of_input_terms = of_input_terms[first],
                      .of_hidden_terms = of_hidden_terms[first]});
    Kernels::multiply(of_state, of_hidden_terms[first], rows, weight);
  });
}

}  // namespace opsmith::inline kernel_detail
