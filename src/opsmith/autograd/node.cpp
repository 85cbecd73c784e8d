#include <opsmith/autograd/arithmetic.h>
#include <opsmith/autograd/node.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/overlap.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

bool broadcasts_to(IntList sizes, IntList larger) {
  return sizes.size() <= larger.size() &&
         std::ranges::equal(sizes, larger.last(sizes.size()),
                            [](int64_t size, int64_t other) { return size == other || size == 1; });
}

bool is_scratch(const Tensor& tensor) {
  return is_sole_owner(tensor) && !may_overlap_itself(tensor);
}

}  // namespace

Tensor Outline::zeros() const { return arithmetic::filled(sizes, 0, dtype, device); }

Tensor Outline::fit(Tensor gradient) const {
  if (gradient.has_names()) gradient = gradient.rename({});
  if (gradient.sizes() != IntList(sizes)) {
    if (!broadcasts_to(sizes, gradient.sizes())) {
      throw ValueError("a tensor of sizes ", IntList(sizes), " cannot have a gradient of sizes ",
                       gradient.sizes());
    }
    gradient = arithmetic::sum_to(gradient, sizes, dtype);
  }
  if (gradient.dtype() != dtype) gradient = gradient.to(dtype);
  if ((gradient.impl().load_flags() & kMisaligned) != 0) gradient = arithmetic::copy(gradient);
  return gradient.device() != device ? gradient.to(device) : gradient;
}

void accumulate(Tensor& total, Tensor term) {
  if (!term.defined()) return;
  if (!total.defined()) {
    total = std::move(term);
  } else if (is_scratch(total)) {
    arithmetic::add_to(total, term);
  } else if (is_scratch(term)) {
    arithmetic::add_to(term, total);
    total = std::move(term);
  } else {
    total = arithmetic::add(total, term);
  }
}

Node::~Node() {
  std::shared_ptr<Node> waiting;
  const auto take_inputs = [&waiting](Node& node) {
    for (Edge& edge : node.inputs) {
      std::shared_ptr<Node> input = std::move(edge.node);
      if (input.use_count() != 1) continue;
      // Unlike reading the count, dropping a copy comes after other threads' last use of the node.
      std::shared_ptr<Node>(input).reset();
      input->next_to_free_ = std::move(waiting);
      waiting = std::move(input);
    }
  };
  take_inputs(*this);
  while (waiting) {
    const std::shared_ptr<Node> node = std::move(waiting);
    waiting = std::move(node->next_to_free_);
    take_inputs(*node);
  }
}

}  // namespace opsmith::detail
