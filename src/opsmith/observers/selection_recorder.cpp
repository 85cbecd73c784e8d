#include <opsmith/core/forks.h>
#include <opsmith/dispatch/registry.h>
#include <opsmith/observers/selection_recorder.h>

#include <set>

namespace opsmith {

struct SelectionRecorder::Seen {
  void add(TensorList tensors) {
    for (const Tensor& tensor : tensors) {
      dtypes.insert(tensor.dtype());
      has_gradients |= detail::grad_enabled && tensor.requires_grad();
    }
  }

  void add(List<Value> values) {
    for (const Value& value : values) {
      add(value.tensors());
      if (value.kind() == Value::Kind::DType) dtypes.insert(value.as<DType>());
    }
  }

  detail::BriefMutex<> mutex;
  std::set<const Op*> ops;
  std::set<DType> dtypes{DType::Float32};  // it is always built, and the list may not be empty
  bool has_gradients = false;
};

SelectionRecorder::SelectionRecorder() : seen_(std::make_unique<Seen>()) {}

SelectionRecorder::~SelectionRecorder() = default;

void SelectionRecorder::before(const ObservedCall& call) {
  const std::lock_guard lock(seen_->mutex);
  seen_->ops.insert(&call.op);
  seen_->add(call.arguments);
  seen_->add(call.out);
}

void SelectionRecorder::after(const ObservedCall& call) {
  const std::lock_guard lock(seen_->mutex);
  // Under autocast, only results show the low type. Every build can give masks and indices.
  for (const Value& result : call.results) {
    for (const Tensor& tensor : result.tensors()) {
      const DType dtype = tensor.dtype();
      if (dtype != DType::Bool && dtype != DType::Int64) seen_->dtypes.insert(dtype);
    }
  }
}

std::string SelectionRecorder::yaml() const {
  const std::lock_guard lock(seen_->mutex);
  std::set<std::string> names;
  for (const Op* op : seen_->ops) {
    if (std::string_view(op->library) != detail::library().name) continue;
    // A bare name would select the other overloads too.
    const bool needs_dot = *op->overload != '\0' || detail::search_overloads(op->name).size() > 1;
    names.insert(detail::concat(op->name, needs_dot ? "." : "", op->overload));
  }
  std::string text = detail::concat("version: 1\ndtypes: [", detail::join(seen_->dtypes), "]\n",
                                    "gradients: ", seen_->has_gradients ? "true" : "false", "\n",
                                    names.empty() ? "ops: []\n" : "ops:\n");
  for (const std::string& name : names) {
    text += detail::concat("  - ", name, "\n");
  }
  return text;
}

}  // namespace opsmith
