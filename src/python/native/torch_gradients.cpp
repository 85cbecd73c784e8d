// The backward calls of opsmith.torch, which get what was saved from PyTorch's graph.
#include <nanobind/stl/optional.h>
#include <opsmith/autograd/backward.h>
#include <opsmith/autograd/grad_mode.h>
#include <opsmith/autograd/vjp.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/random_scope.h>

#include <algorithm>

#include "gil.h"
#include "torch_exchange.h"

namespace opsmith::python {
namespace {

bool is_wanted(uint32_t wanted, size_t argument) { return (wanted >> argument & 1U) != 0; }

/// `value` with `replace(tensor)` for each of its tensors.
template <class Replace>
Value with_tensors(const Value& value, Replace replace) {
  if (value.kind() == Value::Kind::Tensor) return replace(value.as<Tensor>());
  if (value.kind() != Value::Kind::TensorList) return value;
  std::vector<Tensor> tensors;
  for (const Tensor& tensor : value.tensors()) {
    tensors.push_back(replace(tensor));
  }
  return tensors;
}

std::vector<Tensor> tensors_in(List<Value> values) {
  std::vector<Tensor> tensors;
  for (const Value& value : values) {
    tensors.insert(tensors.end(), value.tensors().begin(), value.tensors().end());
  }
  return tensors;
}

/// Both ways give a place for each tensor of the arguments. An undefined one stands for zeros.
std::vector<Tensor> apply_rules(const Op& op, List<Value> values, List<Value> of_results,
                                uint32_t wanted) {
  const List<detail::GradientRule> rules = op.gradient.rules;
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    const auto* rule = std::ranges::find(rules, i, &detail::GradientRule::argument);
    if (!is_wanted(wanted, i) || rule != rules.end()) continue;
    throw Error("the op has no gradient for ", op.arguments[i].name,
                "; detach that argument, or state one under 'grad' in the op's entry");
  }
  std::vector<Tensor> gradients(tensors_in(values.first(op.arguments.size())).size());
  detail::Backward backward(op, values.data(), of_results.data(), wanted, gradients.data());
  if (op.gradient.backward != nullptr) op.gradient.backward(backward);
  return gradients;
}

/// PyTorch's graph can hold only tensors, so an op written in C++ on other ops is run again here.
std::vector<Tensor> run_again(const Op& op, List<Value> arguments, List<Value> of_results,
                              uint32_t wanted) {
  const auto is_primal = [&](size_t argument, const Tensor& tensor) {
    return is_wanted(wanted, argument) && is_floating(tensor.dtype());
  };
  std::vector<Tensor> primals;
  std::vector<size_t> places;
  size_t count = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const Tensor& tensor : arguments[i].tensors()) {
      if (is_primal(i, tensor)) {
        primals.push_back(tensor);
        places.push_back(count);
      }
      ++count;
    }
  }
  std::vector<Tensor> of_outputs;
  const auto forward = [&](TensorList inputs) {
    std::vector<Value> given;
    given.reserve(arguments.size());
    const Tensor* next = inputs.begin();
    for (size_t i = 0; i < arguments.size(); ++i) {
      given.push_back(with_tensors(arguments[i], [&](const Tensor& tensor) {
        return is_primal(i, tensor) ? *next++ : tensor;
      }));
    }
    std::vector<Value> results(op.results.size());
    detail::Call call{.op = &op, .arguments = given.data(), .results = results.data()};
    detail::run_layers(call);

    const std::vector<Tensor> all = tensors_in(results);
    const std::vector<Tensor> of_all = tensors_in(of_results);
    if (all.size() != of_all.size()) throw Error("run again, the op gave other results");
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < all.size(); ++i) {
      if (!all[i].requires_grad()) continue;
      outputs.push_back(all[i]);
      of_outputs.push_back(of_all[i]);
    }
    return outputs;
  };
  const Vjp recorded(forward, primals);
  std::vector<Tensor> found = recorded.pull_back(of_outputs);
  std::vector<Tensor> gradients(count);
  for (size_t i = 0; i < found.size(); ++i) {
    gradients[places[i]] = std::move(found[i]);
  }
  return gradients;
}

/// `saved` has the arguments and then the results, and `wanted` a bit for each argument. Each
/// gradient comes with whether it is unshared, and may still be broadcast or of another dtype.
/// `seed` is that of the forward call, if it had one.
nb::list find_gradients(const Op& op, nb::handle saved, nb::handle of_results, uint32_t wanted,
                        std::optional<DType> low, std::optional<uint64_t> seed) {
  const size_t arguments = op.arguments.size();
  const size_t results = op.results.size();
  std::vector<Value> values;
  append_from_torch(values, op, op.arguments, saved);
  append_from_torch(values, op, op.results, saved, arguments);
  append_from_torch(values, op, op.results, of_results);

  const bool has_rules = op.gradient.kind != detail::Differentiation::ByParts ||
                         std::ranges::any_of(op.arguments, &Parameter::mutated);
  const TorchScope scope(values, has_rules ? std::nullopt : low);
  std::vector<Tensor> gradients;
  try {
    const GilRelease gil(true);
    const NoGrad no_grad;
    const detail::RandomScope random(seed.value_or(0));
    for (Value& value : values) {
      value = with_tensors(value, [](const Tensor& tensor) {
        return (tensor.impl().load_flags() & detail::kMisaligned) != 0 ? copy_of(tensor) : tensor;
      });
    }
    const List<Value> all(values);
    gradients = has_rules ? apply_rules(op, all, all.last(results), wanted)
                          : run_again(op, all.first(arguments), all.last(results), wanted);
    if (!seed && random.has_drawn()) {
      throw Error("the gradient draws random numbers in C++, where PyTorch cannot see it; ",
                  "draw them in a composite, and pass them to this op");
    }
  } catch (Error& error) {
    error.add_context(detail::concat("backward of ", op.name));
    throw;
  }

  nb::list exported;
  for (Tensor& place : gradients) {
    Tensor gradient = std::move(place);
    if (!gradient.defined()) {
      exported.append(nb::none());
      continue;
    }
    if (has_negative_stride(gradient)) gradient = copy_of(gradient);
    const bool is_own = detail::is_sole_owner(gradient);
    exported.append(nb::make_tuple(to_torch(gradient), is_own));
  }
  return exported;
}

}  // namespace

void bind_torch_gradients(nb::module_& module) {
  using namespace nb::literals;
  module.def("torch_gradients", find_gradients, "op"_a, "saved"_a, "of_results"_a, "wanted"_a,
             "low"_a.none(), "seed"_a.none());
}

}  // namespace opsmith::python
