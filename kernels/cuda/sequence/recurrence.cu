// The time steps of a recurrent layer. Each is a matrix product, and one kernel in which a thread
// computes all the gates of a unit.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/recurrence_walk.h>
#include <opsmith/kernels/cuda/gemm/product.h>

#include <opsmith/kernels/cuda/device/activation.cuh>
#include <opsmith/kernels/cuda/device/floats.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kKept = kept_count(Cell::Lstm);

/// One unit in one row of a step.
struct Place {
  int64_t row;
  int64_t unit;
  int64_t units;

  /// In run `run` of the `runs` that a row of `matrix` has.
  template <class T>
  __device__ T& of(T* matrix, int64_t run = 0, int64_t runs = 1) const {
    return matrix[(row * runs + run) * units + unit];
  }

  template <class T, class... Values>
  __device__ void store_runs(T* matrix, Values... values) const {
    int64_t run = 0;
    ((of(matrix, run++, sizeof...(Values)) = values), ...);
  }
};

template <class T>
__device__ void advance_unit(const CellStep<T>& step, const Place& at) {
  const int64_t gates = gate_count(step.cell);
  const auto hidden_term = [&](int64_t gate) {
    const T product = at.of(step.hidden_terms, gate, gates);
    return step.bias != nullptr ? product + at.of(step.bias, gate, 0) : product;
  };
  const auto gate_value = [&](int64_t gate, Activation activation) {
    return activate(at.of(step.input_terms, gate, gates) + hidden_term(gate), activation);
  };
  if (step.cell == Cell::Lstm) {
    const T input = gate_value(0, Activation::Sigmoid);
    const T forget = gate_value(1, Activation::Sigmoid);
    const T candidate = gate_value(2, Activation::Tanh);
    const T output = gate_value(3, Activation::Sigmoid);
    const T old = at.of(step.memory);
    const T memory = std::fma(forget, old, input * candidate);
    at.of(step.memory) = memory;
    at.of(step.hidden) = output * std::tanh(memory);
    if (step.kept != nullptr) at.store_runs(step.kept, input, forget, candidate, output, old);
  } else if (step.cell == Cell::Gru) {
    const T reset = gate_value(0, Activation::Sigmoid);
    const T update = gate_value(1, Activation::Sigmoid);
    const T recalled = hidden_term(2);
    const T candidate = std::tanh(std::fma(reset, recalled, at.of(step.input_terms, 2, gates)));
    const T old = at.of(step.memory);
    at.of(step.hidden) = at.of(step.memory) = std::fma(update, old - candidate, candidate);
    if (step.kept != nullptr) at.store_runs(step.kept, reset, update, candidate, recalled, old);
  } else {
    const T hidden = gate_value(0, step.cell == Cell::Tanh ? Activation::Tanh : Activation::Relu);
    at.of(step.hidden) = hidden;
    if (step.kept != nullptr) at.of(step.kept) = hidden;
  }
}

// The gradient of a function's argument, from that of its result and the result.

template <class T>
__device__ T before_sigmoid(T gradient, T result) {
  return gradient * std::fma(-result, result, result);
}

template <class T>
__device__ T before_tanh(T gradient, T result) {
  return gradient * std::fma(-result, result, T{1});
}

template <class T>
__device__ void retreat_unit(const CellStepBackward<T>& step, const Place& at) {
  const T of_hidden = at.of(step.of_output) + at.of(step.of_hidden);
  const auto kept = [&](int64_t run) { return at.of(step.kept, run, kKept); };
  if (step.cell == Cell::Lstm) {
    const T input = kept(0);
    const T forget = kept(1);
    const T candidate = kept(2);
    const T output = kept(3);
    const T old = kept(4);
    const T shown = std::tanh(std::fma(forget, old, input * candidate));
    const T of_memory = at.of(step.of_memory) + before_tanh(of_hidden * output, shown);
    at.of(step.of_memory) = of_memory * forget;
    at.store_runs(step.of_input_terms, before_sigmoid(of_memory * candidate, input),
                  before_sigmoid(of_memory * old, forget),
                  before_tanh(of_memory * input, candidate),
                  before_sigmoid(of_hidden * shown, output));
  } else if (step.cell == Cell::Gru) {
    const T reset = kept(0);
    const T update = kept(1);
    const T candidate = kept(2);
    const T recalled = kept(3);
    const T old = kept(4);
    const T total = of_hidden + at.of(step.of_memory);
    const T of_candidate = before_tanh(std::fma(-total, update, total), candidate);
    const T of_reset = before_sigmoid(of_candidate * recalled, reset);
    const T of_update = before_sigmoid(total * (old - candidate), update);
    at.of(step.of_memory) = total * update;
    at.store_runs(step.of_input_terms, of_reset, of_update, of_candidate);
    at.store_runs(step.of_hidden_terms, of_reset, of_update, of_candidate * reset);
  } else if (step.cell == Cell::Tanh) {
    at.of(step.of_input_terms) = before_tanh(of_hidden, at.of(step.kept));
  } else {
    at.of(step.of_input_terms) = at.of(step.kept) <= 0 ? T{0} : of_hidden;
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads) advance_kernel(const CellStep<T> step) {
  for (int64_t i = thread_in_grid(); i < step.rows * step.units; i += threads_in_grid()) {
    advance_unit(step, {i / step.units, i % step.units, step.units});
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads) retreat_kernel(const CellStepBackward<T> step) {
  for (int64_t i = thread_in_grid(); i < step.rows * step.units; i += threads_in_grid()) {
    retreat_unit(step, {i / step.units, i % step.units, step.units});
  }
}

/// The products read a factor where it lies.
struct FactorInPlace {
  FactorInPlace(Tensor given, int64_t /*groups*/, const TimeSteps& /*steps*/)
      : matrix(std::move(given)) {}

  Tensor matrix;
};

template <class T>
struct StepKernels {
  using Element = T;
  using Factor = FactorInPlace;

  static void copy(T* to, const T* from, int64_t count) {
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToDevice, active_stream()),
          "cudaMemcpyAsync");
  }

  static void multiply(T* out, const T* left, int64_t rows, const Factor& factor) {
    const Tensor& right = factor.matrix;
    if (right.size(1) == 0) return;
    gemm::multiply({.dtype = dtype_of<T>,
                    .batch = 1,
                    .rows = rows,
                    .columns = right.size(1),
                    .depth = right.size(0),
                    .out = out,
                    .left = {left, 0, right.size(0), 1},
                    .right = {right.data(), 0, right.stride(0), right.stride(1)}});
  }

  static void advance(const CellStep<T>& step, const T* hidden, const Factor& factor) {
    multiply(step.hidden_terms, hidden, step.rows, factor);
    launch(advance_kernel<T>, {blocks_for(step.rows * step.units, kThreads), kThreads}, step);
  }

  static void retreat(const CellStepBackward<T>& step) {
    launch(retreat_kernel<T>, {blocks_for(step.rows * step.units, kThreads), kThreads}, step);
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
  visit_computed(output.dtype(), [&]<class T>(std::type_identity<T>) {
    walk_forward<StepKernels<T>>(layer, input_terms, hidden, memory, bias,
                                 {output, last_hidden, last_memory, previous, kept, unprojected});
  });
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
  visit_computed(kept.dtype(), [&]<class T>(std::type_identity<T>) {
    walk_backward<StepKernels<T>>(
        layer, of_unprojected, of_hidden, of_memory, kept,
        {of_input_terms, of_first_hidden, of_first_memory, of_hidden_terms, of_carried});
  });
}

}  // namespace opsmith::cuda
