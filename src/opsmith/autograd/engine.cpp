#include <opsmith/autocast/region.h>
#include <opsmith/autograd/arithmetic.h>
#include <opsmith/autograd/engine.h>
#include <opsmith/autograd/grad_mode.h>
#include <opsmith/autograd/history.h>
#include <opsmith/autograd/leaf.h>
#include <opsmith/core/overlap.h>
#include <opsmith/dispatch/call.h>

#include <algorithm>
#include <unordered_map>

namespace opsmith::detail {
namespace {

template <class Body>
void in_node(const Node& node, const Body& body) {
  try {
    body();
  } catch (Error& error) {
    error.add_context(concat("backward through ", node.name()));
    throw;
  }
}

Tensor first_gradient(const Outline& root, const Tensor& given) {
  if (!given.defined()) {
    if (checked_numel(root.sizes) != 1) {
      throw ValueError("backward: a tensor of sizes ", IntList(root.sizes),
                       " needs a gradient of its own, ", "since it has not just one element");
    }
    return arithmetic::filled(root.sizes, 1, root.dtype, root.device);
  }
  if (root.sizes != given.sizes() || given.device() != root.device) {
    throw ValueError("backward: the gradient must be like the tensor, ", root.dtype,
                     IntList(root.sizes), root.device.is_cpu() ? "" : concat(" on ", root.device),
                     ", but is ", describe(given));
  }
  return root.fit(given.detach());
}

/// One walk. Backward runs unrecorded, and in the dtypes that the forward used.
class Pass {
 public:
  Pass(List<Root> roots, TensorList gradients) {
    if ((active_layers & kAutocastLayer) != 0) no_autocast_.emplace(*RegionStack::current());
    for (size_t i = 0; i < roots.size(); ++i) {
      Tensor gradient = first_gradient(roots[i].outline, gradients[i]);
      const Edge& edge = roots[i].edge;
      if (!edge.node) continue;
      discover(edge.node);
      deliver(edge, std::move(gradient));
    }
  }

  void run_to_leaves(bool retain_graph) {
    for (Task* task : order_) {
      task->runs = true;
      // The root's gradient may be a leaf's `grad`, which the walk adds to while it still reads it.
      const auto* leaf = dynamic_cast<const Leaf*>(task->node.get());
      const Tensor grad = leaf != nullptr ? leaf->grad() : Tensor();
      if (!grad.defined()) continue;
      for (Tensor& given : order_.back()->gradients) {
        if (given.defined() && may_overlap(given, grad)) given = arithmetic::copy(given);
      }
    }
    run(retain_graph);
  }

  InputGradients run_to_inputs(List<Edge> inputs) {
    for (const Edge& input : inputs) {
      tasks_[input.node.get()].is_target = true;
    }
    InputGradients found;
    for (Task* task : order_) {
      if (task->is_target) continue;
      const std::vector<bool> wanted = wanted_inputs(*task);
      task->runs = std::ranges::find(wanted, true) != wanted.end();
      if (task->node->inputs.empty()) found.other_leaves.push_back({task->node});
    }
    for (const Edge& input : inputs) {
      if (!input.node->inputs.empty()) found.other_leaves.push_back(input);
    }
    run(/*retain_graph=*/true);
    for (const Edge& input : inputs) {
      const Gradients& arrived = tasks_[input.node.get()].gradients;
      const bool is_zero = arrived.empty() || !arrived[input.output].defined();
      found.gradients.push_back(is_zero ? input.node->outputs[input.output].zeros()
                                        : arrived[input.output]);
    }
    return found;
  }

 private:
  struct Task {
    std::shared_ptr<Node> node;
    Gradients gradients;  // of its outputs; empty until one arrives
    bool runs = false;
    bool is_target = false;
  };

  /// Lists each node after its inputs.
  void discover(const std::shared_ptr<Node>& root) {
    std::vector<std::pair<Task*, size_t>> path;  // each with the number of its inputs seen so far
    const auto enter = [&](const std::shared_ptr<Node>& node) {
      Task& task = tasks_[node.get()];
      if (task.node) return;
      task.node = node;
      path.emplace_back(&task, 0);
    };
    enter(root);
    while (!path.empty()) {
      auto& [task, seen] = path.back();
      if (seen == task->node->inputs.size()) {
        order_.push_back(task);
        path.pop_back();
      } else if (const Edge& input = task->node->inputs[seen++]; input.node) {
        enter(input.node);
      }
    }
  }

  std::vector<bool> wanted_inputs(const Task& task) const {
    std::vector<bool> wanted;
    for (const Edge& input : task.node->inputs) {
      const Task* source = input.node ? &tasks_.at(input.node.get()) : nullptr;
      wanted.push_back(source != nullptr && (source->runs || source->is_target));
    }
    return wanted;
  }

  void deliver(const Edge& edge, Tensor gradient) {
    Gradients& arrived = tasks_[edge.node.get()].gradients;
    arrived.resize(edge.node->outputs.size());
    accumulate(arrived[edge.output], edge.node->outputs[edge.output].fit(std::move(gradient)));
  }

  void run(bool retain_graph) {
    std::erase_if(order_, [](const Task* task) { return !task->runs; });
    std::ranges::reverse(order_);
    for (const Task* task : order_) {
      in_node(*task->node, [&] { task->node->check(wanted_inputs(*task)); });
    }
    for (Task* task : order_) {
      in_node(*task->node, [&] { step(*task, retain_graph); });
    }
  }

  void step(Task& task, bool retain_graph) {
    Node& node = *task.node;
    const std::vector<bool> wanted = wanted_inputs(task);
    // Zeros need no work, but a leaf that gets only those must still get a `grad`.
    const bool has_work = !task.gradients.empty() || node.inputs.empty();
    task.gradients.resize(node.outputs.size());
    Gradients found = has_work ? node.apply(std::move(task.gradients), wanted) : Gradients();
    if (!retain_graph) node.release();
    for (size_t i = 0; i < found.size(); ++i) {
      if (wanted[i] && found[i].defined()) deliver(node.inputs[i], std::move(found[i]));
    }
  }

  NoGrad no_grad_;
  std::optional<RegionStack::Suspension> no_autocast_;
  std::unordered_map<const Node*, Task> tasks_;
  std::vector<Task*> order_;
};

}  // namespace

Root::Root(const Tensor& tensor) : edge(edge_of(tensor)), outline(tensor) {}

void backward_to_leaves(const Tensor& root, const Tensor& gradient, bool retain_graph) {
  const Root start(root);
  Pass({&start, 1}, {&gradient, 1}).run_to_leaves(retain_graph);
}

InputGradients backward_to_inputs(List<Root> roots, TensorList gradients, List<Edge> inputs) {
  return Pass(roots, gradients).run_to_inputs(inputs);
}

}  // namespace opsmith::detail
