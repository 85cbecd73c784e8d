#include <opsmith/autograd/arithmetic.h>
#include <opsmith/autograd/engine.h>
#include <opsmith/autograd/grad_mode.h>
#include <opsmith/autograd/history.h>
#include <opsmith/autograd/vjp.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/overlap.h>

namespace opsmith {

struct detail::Tape {
  std::vector<Edge> inputs;
  std::vector<Tensor> results;
  std::vector<Root> roots;
};

namespace {

/// Where a primal that requires grad enters the function.
class Entrance final : public detail::Node {
 public:
  std::string name() const override { return "vjp"; }
  detail::Gradients apply(detail::Gradients of_outputs,
                          const std::vector<bool>& /*wanted*/) const override {
    return of_outputs;
  }
};

Tensor follow(const Tensor& primal) {
  const auto node = std::make_shared<Entrance>();
  node->inputs.push_back(detail::edge_of(primal));
  Tensor input = primal.rename(primal.names());
  detail::add_output(node, input);
  return input;
}

}  // namespace

Vjp::Vjp(TensorList primals, const void* function,
         std::vector<Tensor> (*call)(const void*, TensorList)) {
  const bool follows_primals = is_grad_enabled();
  const GradMode recording(true);
  auto tape = std::make_shared<detail::Tape>();
  std::vector<Tensor> inputs;
  for (const Tensor& primal : primals) {
    if (!primal.defined() || !is_floating(primal.dtype())) {
      throw TypeError("vjp: primal ", inputs.size(), " must be floating, but is ",
                      describe(primal));
    }
    // Each gets a node of its own, even if it is given twice or the function also captures it.
    inputs.push_back(follows_primals && primal.requires_grad() ? follow(primal)
                                                               : primal.detach().requires_grad_());
    tape->inputs.push_back(detail::edge_of(inputs.back()));
  }
  tape->results = call(function, inputs);
  for (const Tensor& result : tape->results) {
    if (!result.defined()) throw ValueError("vjp: the function returned an undefined tensor");
    tape->roots.emplace_back(result);
  }
  tape_ = std::move(tape);
}

TensorList Vjp::results() const { return tape_->results; }

std::vector<Tensor> Vjp::pull_back(TensorList gradients) const {
  if (gradients.size() != tape_->results.size()) {
    throw ValueError("vjp: the function has ", tape_->results.size(), " results, but got ",
                     gradients.size(), " gradients");
  }
  auto [found, sources] = detail::backward_to_inputs(tape_->roots, gradients, tape_->inputs);
  for (Tensor& gradient : found) {
    const bool is_own = detail::is_sole_owner(gradient) && !detail::may_overlap_itself(gradient);
    gradient = is_own ? gradient.detach() : detail::arithmetic::copy(gradient);
  }

  // These gradients are functions of whatever else requires grad, and must not pass for constants.
  for (const Tensor& gradient : gradients) {
    if (gradient.requires_grad()) sources.push_back(detail::edge_of(gradient));
  }
  if (is_grad_enabled() && !sources.empty()) {
    const auto node = std::make_shared<detail::DeadEnd>(
        "vjp",
        "a gradient of a gradient is not supported; detach the first to use it as a constant");
    node->inputs = std::move(sources);
    for (const Tensor& gradient : found) {
      detail::add_output(node, gradient);
    }
  }
  return std::move(found);
}

}  // namespace opsmith
