// lstm, gru, rnn_tanh and rnn_relu. Each direction of a layer is one product for the inputs of all
// steps, and one `_recurrence`. All parts run in float32 or float64, so that they round once.
#include <opsmith/autograd/grad_mode.h>
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/recurrence.h>
#include <opsmith/kernels/composite/widened.h>
#include <opsmith/ops.h>

#include <string>

namespace opsmith::any_backend {
namespace {

/// The output, and the last hidden and cell states. Only an LSTM has the third.
using Results = std::tuple<Tensor, Tensor, Tensor>;

/// The arguments that all overloads share.
struct Network {
  std::string_view cell;
  TensorList hx;
  TensorList params;
  bool has_biases;
  int64_t layers;
  double dropout;  // 0 unless training
  bool bidirectional;

  bool is_lstm() const { return parse_cell(cell) == Cell::Lstm; }
  int64_t directions() const { return bidirectional ? 2 : 1; }
  int64_t width() const { return hx.front().size(2); }
  int64_t units() const { return hx.back().size(2); }
  bool has_projections() const { return width() != units(); }
  int64_t params_of_each() const { return (has_biases ? 4 : 2) + (has_projections() ? 1 : 0); }
};

/// The first argument, which the others must go with.
struct Input {
  const char* name;
  const Tensor& tensor;

  void check_other(const std::string& other_name, const Tensor& other, IntList sizes) const {
    infer::check_sizes(other_name.c_str(), other, sizes);
    infer::check_same_dtype(other_name.c_str(), other, name, tensor);
    if (other.device() != tensor.device()) {
      throw ValueError(other_name, " must be on ", tensor.device(), " like ", name, ", but is on ",
                       other.device());
    }
  }
};

std::string item_name(const char* list, size_t index) {
  return std::string(list) + "[" + std::to_string(index) + "]";
}

/// Without a `batch`, the first state says how many sequences there are.
void check_states(const Network& network, const Input& input, std::optional<int64_t> batch) {
  if (network.layers < 1) throw ValueError("num_layers must be positive, but is ", network.layers);
  if (network.is_lstm() && network.hx.size() != 2) {
    throw ValueError("hx must hold 2 tensors, the hidden and the cell state, but holds ",
                     network.hx.size());
  }
  const int64_t count = checked_numel({network.layers, network.directions()});
  for (size_t i = 0; i < network.hx.size(); ++i) {
    const std::string name = network.is_lstm() ? item_name("hx", i) : "hx";
    const Tensor& state = network.hx[i];
    infer::check_rank(name.c_str(), state, 3);
    input.check_other(name, state, {count, batch.value_or(network.hx[0].size(1)), state.size(2)});
  }
}

void check_params(const Network& network, const Input& input) {
  const int64_t count = network.hx[0].size(0);
  if (std::ssize(network.params) != checked_numel({count, network.params_of_each()})) {
    throw ValueError("params must hold ", count * network.params_of_each(), " tensors, ",
                     network.params_of_each(), " for each layer and direction, but holds ",
                     network.params.size());
  }
  const int64_t terms = checked_numel({gate_count(parse_cell(network.cell)), network.units()});
  const int64_t outputs = checked_numel({network.directions(), network.width()});
  size_t index = 0;
  const auto check_next = [&](IntList sizes) {
    input.check_other(item_name("params", index), network.params[index], sizes);
    ++index;
  };
  for (int64_t each = 0; each < count; ++each) {
    check_next({terms, each < network.directions() ? input.tensor.size(-1) : outputs});
    check_next({terms, network.width()});
    if (network.has_biases) {
      check_next({terms});
      check_next({terms});
    }
    if (network.has_projections()) check_next({network.width(), network.units()});
  }
}

/// One direction of one layer. `index` counts those, as the first dimension of the states does.
Results run_direction(const Network& network, int64_t index, const Tensor& rows,
                      IntList batch_sizes) {
  const Tensor* next = network.params.begin() + index * network.params_of_each();
  const auto take_if = [&](bool is_there) { return is_there ? widened(*next++) : Tensor(); };
  const Tensor input_weight = take_if(true);
  const Tensor weight = take_if(true);
  const Tensor input_bias = take_if(network.has_biases);
  const Tensor bias = take_if(network.has_biases);
  const Tensor projection = take_if(network.has_projections());

  const auto own = [&](const Tensor& states) { return opsmith::select(widened(states), 0, index); };
  const Tensor hidden = own(network.hx.front());
  const Tensor memory = has_memory(parse_cell(network.cell)) ? own(network.hx.back()) : Tensor();
  const Tensor terms = opsmith::linear(rows, input_weight, input_bias);
  const bool is_recorded =
      is_grad_enabled() &&
      std::ranges::any_of(TensorList{terms, hidden, memory, weight, bias, projection},
                          [](const Tensor& t) { return t.defined() && t.requires_grad(); });
  const bool is_reversed = index % network.directions() == 1;
  const auto results = opsmith::_recurrence(network.cell, terms, hidden, memory, weight, bias,
                                            projection, batch_sizes, is_reversed, is_recorded);
  return {std::get<0>(results), std::get<1>(results), std::get<2>(results)};
}

/// `data` and the output have their rows as TimeSteps describes them.
Results run_layers(const Network& network, const Tensor& data, IntList batch_sizes) {
  Tensor rows = widened(data);
  std::vector<Tensor> hiddens;
  std::vector<Tensor> memories;
  for (int64_t layer = 0; layer < network.layers; ++layer) {
    if (layer > 0 && network.dropout > 0) rows = opsmith::dropout(rows, network.dropout, true);
    std::vector<Tensor> outputs;
    for (int64_t direction = 0; direction < network.directions(); ++direction) {
      const auto [output, hidden, memory] =
          run_direction(network, layer * network.directions() + direction, rows, batch_sizes);
      outputs.push_back(output);
      hiddens.push_back(hidden);
      memories.push_back(memory);
    }
    rows = network.bidirectional ? opsmith::cat(outputs, 1) : outputs[0];
  }
  const DType dtype = data.dtype();
  return {rows.to(dtype), opsmith::stack(hiddens).to(dtype),
          network.is_lstm() ? opsmith::stack(memories).to(dtype) : Tensor()};
}

Results run_padded(const Network& network, const Tensor& input, bool batch_first) {
  infer::check_rank("input", input, 3);
  const auto swapped = [&](const Tensor& t) {
    return batch_first ? opsmith::transpose(t, 0, 1) : t;
  };
  const Tensor by_step = swapped(input);
  check_states(network, {"input", input}, by_step.size(1));
  check_params(network, {"input", input});
  auto [rows, hidden, memory] = run_layers(network, opsmith::flatten(by_step, 0, 1), {});
  return {swapped(opsmith::view(rows, {by_step.size(0), by_step.size(1), rows.size(1)})), hidden,
          memory};
}

Results run_packed(const Network& network, const Tensor& data, const Tensor& batch_sizes) {
  infer::check_rank("data", data, 2);
  infer::check_rank("batch_sizes", batch_sizes, 1);
  infer::check_dtype("batch_sizes", batch_sizes, {DType::Int64});
  check_states(network, {"data", data}, std::nullopt);
  check_params(network, {"data", data});
  // No result's shape depends on the sizes.
  if (batch_sizes.device().is_meta() && data.device().is_meta()) {
    return run_layers(network, data, {});
  }
  const std::vector<int64_t> sizes = batch_sizes.to_vector<int64_t>();
  check_batch_sizes(sizes, data.size(0), network.hx[0].size(1));
  return run_layers(network, data, sizes);
}

std::tuple<Tensor, Tensor> without_memory(const Results& results) {
  return {std::get<0>(results), std::get<1>(results)};
}

}  // namespace

Results lstm(const Tensor& input, TensorList hx, TensorList params, bool has_biases,
             int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first) {
  return run_padded(
      {"lstm", hx, params, has_biases, num_layers, train ? dropout : 0, bidirectional}, input,
      batch_first);
}

Results packed_lstm(const Tensor& data, const Tensor& batch_sizes, TensorList hx, TensorList params,
                    bool has_biases, int64_t num_layers, double dropout, bool train,
                    bool bidirectional) {
  return run_packed(
      {"lstm", hx, params, has_biases, num_layers, train ? dropout : 0, bidirectional}, data,
      batch_sizes);
}

std::tuple<Tensor, Tensor> rnn(std::string_view cell, const Tensor& input, const Tensor& hx,
                               TensorList params, bool has_biases, int64_t num_layers,
                               double dropout, bool train, bool bidirectional, bool batch_first) {
  return without_memory(run_padded(
      {cell, {&hx, 1}, params, has_biases, num_layers, train ? dropout : 0, bidirectional}, input,
      batch_first));
}

std::tuple<Tensor, Tensor> packed_rnn(std::string_view cell, const Tensor& data,
                                      const Tensor& batch_sizes, const Tensor& hx,
                                      TensorList params, bool has_biases, int64_t num_layers,
                                      double dropout, bool train, bool bidirectional) {
  return without_memory(run_packed(
      {cell, {&hx, 1}, params, has_biases, num_layers, train ? dropout : 0, bidirectional}, data,
      batch_sizes));
}

}  // namespace opsmith::any_backend
