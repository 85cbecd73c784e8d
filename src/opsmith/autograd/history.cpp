#include <opsmith/autograd/history.h>
#include <opsmith/autograd/leaf.h>
#include <opsmith/autograd/view_node.h>
#include <opsmith/dispatch/call.h>

namespace opsmith::detail {
namespace {

struct GraphHistory final : History {
  GraphHistory(Edge own, const Node* of_base) : edge(std::move(own)), base_node(of_base) {}

  void extend_to_view(const Tensor& source, const Tensor& view, int64_t offset) const override {
    if (grad_enabled) set_history(view, view_edge(source, view, offset));
  }

  Edge edge;
  /// For a view, the node that its base had then. It is only compared.
  const Node* base_node;
};

const GraphHistory* history_of(const TensorImpl* impl) {
  return impl != nullptr ? static_cast<const GraphHistory*>(impl->history) : nullptr;
}

const Node* node_of_base(const Tensor& tensor) {
  const GraphHistory* history = history_of(tensor.impl().base);
  return history != nullptr ? history->edge.node.get() : nullptr;
}

}  // namespace

Edge edge_of(const Tensor& tensor) {
  if (!tensor.requires_grad()) return {};
  const GraphHistory& history = *history_of(&tensor.impl());
  if (tensor.is_leaf() || history.base_node == node_of_base(tensor)) return history.edge;
  const Tensor base = tensor.base();
  if (base.is_leaf()) return history.edge;

  // The base has been changed in place, so the view's elements now come from that op. Going
  // straight there would skip any step between them that is more than a view.
  for (const Node* node = history.edge.node.get(); node != nullptr && node != history.base_node;
       node = node->inputs[0].node.get()) {
    if (node->is_plain_view()) continue;
    const auto end = std::make_shared<DeadEnd>(
        node->name(),
        "it passed on a view of a tensor that has been changed in place since; change a clone");
    end->inputs = {history.edge, edge_of(base)};
    end->outputs.emplace_back(tensor);
    return {end};
  }
  const int64_t bytes =
      static_cast<char*>(tensor.impl().data) - static_cast<char*>(base.impl().data);
  return view_edge(base, tensor, bytes / element_size(tensor.dtype()));
}

void set_history(const Tensor& tensor, Edge edge) {
  const bool is_leaf = dynamic_cast<const Leaf*>(edge.node.get()) != nullptr;
  TensorImpl& impl = tensor.impl();
  delete std::exchange(impl.history, new GraphHistory(std::move(edge), node_of_base(tensor)));
  impl.flags &= static_cast<uint16_t>(~kLeaf);
  impl.flags |= is_leaf ? kRequiresGrad | kLeaf : kRequiresGrad;
}

void add_output(const std::shared_ptr<Node>& node, const Tensor& tensor) {
  node->outputs.emplace_back(tensor);
  set_history(tensor, {node, node->outputs.size() - 1});
}

Leaf* leaf_of(const Tensor& tensor) {
  if ((tensor.impl().load_flags() & kLeaf) == 0) return nullptr;
  return static_cast<Leaf*>(history_of(&tensor.impl())->edge.node.get());
}

}  // namespace opsmith::detail
