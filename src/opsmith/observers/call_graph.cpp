#include <opsmith/autocast/report.h>
#include <opsmith/core/forks.h>
#include <opsmith/observers/call_graph.h>
#include <opsmith/observers/call_stacks.h>
#include <opsmith/observers/call_text.h>
#include <opsmith/observers/data_flow.h>
#include <opsmith/observers/picture.h>

#include <algorithm>
#include <set>

namespace opsmith {
namespace {

using detail::concat;
using detail::Picture;
using detail::summarize;
using Node = Picture::Node;
using Edge = Picture::Edge;

/// A call in progress.
struct Frame {
  /// Its own node, or else that of the nearest call around it that is drawn.
  std::optional<size_t> node;
  bool is_drawn = false;
  size_t first_edge = 0;
};

bool is_among(const Tensor& tensor, List<Value> values) {
  return std::ranges::any_of(values, [&](const Value& value) {
    return std::ranges::any_of(value.tensors(), [&](const Tensor& t) { return t.is_same(tensor); });
  });
}

/// The arguments that are neither tensors nor defaults, as "dim = 1".
std::vector<std::string> options_of(const ObservedCall& call) {
  std::vector<std::string> options;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const Parameter& parameter = call.op.arguments[i];
    if (parameter.type == BaseType::Tensor) continue;
    const std::string text = summarize(call.arguments[i]);
    if (parameter.make_default != nullptr && text == summarize(parameter.make_default())) continue;
    options.push_back(concat(parameter.name, " = ", text));
  }
  return options;
}

}  // namespace

class CallGraph::State {
 public:
  explicit State(CallGraphOptions options) : options_(options) {}

  void begin(const ObservedCall& call) {
    const std::lock_guard lock(mutex_);
    const Frame frame = make_frame(Node::Kind::Call, call.op, detail::activity_of(call.form));
    if (frame.is_drawn) {
      picture_.nodes[*frame.node].options = options_of(call);
      for (size_t i = 0; i < call.arguments.size(); ++i) {
        read(*frame.node, call.op.arguments[i].name, call.arguments[i]);
      }
    }
    stack().push_back(frame);
  }

  void begin(const ObservedBackward& step) {
    const std::lock_guard lock(mutex_);
    const Frame frame = make_frame(Node::Kind::Backward, step.op, detail::Activity::Backward);
    if (frame.is_drawn) {
      for (const Value& gradient : step.of_results) {
        read(*frame.node, "grad", gradient);
      }
      const List<Parameter> arguments = step.op.arguments;
      for (size_t i = 0; i < step.saved.size(); ++i) {
        read(*frame.node, i < arguments.size() ? arguments[i].name : "result", step.saved[i]);
      }
    }
    stack().push_back(frame);
  }

  void succeed(const ObservedCall& call) {
    const std::lock_guard lock(mutex_);
    const Frame frame = pop_frame();
    if (!frame.node) return;
    for (const Value& result : call.results) {
      if (frame.is_drawn) picture_.nodes[*frame.node].results.push_back(summarize(result));
      for (const Tensor& tensor : result.tensors()) {
        // An argument that comes back as it was, as from a needless cast, keeps its maker.
        if (!is_among(tensor, call.arguments)) flow_.note_made(tensor, *frame.node);
      }
    }
    note_written(call.out, *frame.node);
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      if (call.op.arguments[i].mutated) note_written(call.arguments[i].tensors(), *frame.node);
    }
  }

  void succeed(const ObservedBackward& step) {
    const std::lock_guard lock(mutex_);
    const Frame frame = pop_frame();
    if (!frame.node) return;
    for (const Tensor& gradient : step.gradients) {
      if (!gradient.defined()) continue;
      if (frame.is_drawn) picture_.nodes[*frame.node].results.push_back(summarize(gradient));
      flow_.note_made(gradient, *frame.node);
    }
  }

  void fail() noexcept try {
    const std::lock_guard lock(mutex_);
    const Frame frame = pop_frame();
    if (frame.is_drawn) picture_.nodes[*frame.node].error = detail::current_error_message();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the op's own error goes on
  }

  void note_cast(const ObservedCast& cast) {
    const std::lock_guard lock(mutex_);
    if (stack().empty() || !stack().back().node) return;
    const Frame& frame = stack().back();
    const char* argument = cast.op.arguments[cast.argument].name;
    const std::string text = concat(frame.is_drawn ? "" : concat(cast.op.name, "'s "), argument,
                                    ": ", cast.from, " to ", cast.to, ", ", cast.how);
    std::vector<Node::Cast>& casts = picture_.nodes[*frame.node].casts;
    const auto like = std::ranges::find(casts, text, &Node::Cast::text);
    if (like != casts.end()) {
      ++like->count;
      return;
    }
    casts.push_back({text, 1});
    if (frame.is_drawn) mark_edges_as_cast(frame, argument);
  }

  std::string dot() const {
    const std::lock_guard lock(mutex_);
    return write_dot(picture_);
  }

 private:
  std::vector<Frame>& stack() { return stacks_.of_this_thread(); }

  size_t add_node(Node node) {
    picture_.nodes.push_back(std::move(node));
    return picture_.nodes.size() - 1;
  }

  Frame make_frame(Node::Kind kind, const Op& op, detail::Activity activity) {
    const std::optional<size_t> parent = stack().empty() ? std::nullopt : stack().back().node;
    if (std::ssize(stack()) > options_.depth) return {parent};
    if (drawn_calls_ == options_.max_calls) {
      ++picture_.dropped_calls;
      return {parent};
    }
    ++drawn_calls_;
    return {add_node({kind, parent, detail::title_of(op, activity)}), true, picture_.edges.size()};
  }

  Frame pop_frame() {
    const Frame frame = stack().back();
    stack().pop_back();
    if (frame.is_drawn) join_loose_parts(frame);
    return frame;
  }

  void read(size_t node, const char* argument, const Value& value) {
    for (const Tensor& tensor : value.tensors()) {
      const std::string text = summarize(tensor);
      auto [maker, writers] = flow_.sources_of(tensor);
      // A stranger within a call is that call's scratch, and no input of the program.
      if (!maker && !picture_.nodes[node].parent) {
        maker = add_node({.kind = Node::Kind::Input, .results = {text}});
        flow_.note_input(tensor, *maker);
      }
      if (maker) {
        const bool is_plain = picture_.nodes[*maker].results == std::vector{text};
        picture_.edges.push_back(
            {*maker, node, Edge::Kind::Argument, argument, is_plain ? "" : text});
      }
      for (const size_t writer : std::set(writers.begin(), writers.end())) {
        if (writer != maker) picture_.edges.push_back({writer, node, Edge::Kind::Write, argument});
      }
    }
  }

  void note_written(TensorList tensors, size_t node) {
    for (const Tensor& tensor : tensors) {
      flow_.note_written(tensor, node);
    }
  }

  void mark_edges_as_cast(const Frame& frame, std::string_view argument) {
    for (size_t i = frame.first_edge; i < picture_.edges.size(); ++i) {
      Edge& edge = picture_.edges[i];
      if (edge.to == frame.node && edge.kind == Edge::Kind::Argument && edge.argument == argument) {
        edge.kind = Edge::Kind::CastArgument;
      }
    }
  }

  /// What no other part has read is the call's result, or is read by its own kernel.
  void join_loose_parts(const Frame& frame) {
    std::set<size_t> read_nodes;
    for (size_t i = frame.first_edge; i < picture_.edges.size(); ++i) {
      read_nodes.insert(picture_.edges[i].from);
    }
    for (size_t part = *frame.node + 1; part < picture_.nodes.size(); ++part) {
      if (picture_.nodes[part].parent != frame.node || read_nodes.contains(part)) continue;
      picture_.edges.push_back({part, *frame.node, Edge::Kind::Part});
    }
  }

  const CallGraphOptions options_;

  mutable detail::BriefMutex<> mutex_;
  Picture picture_;
  detail::DataFlow flow_;
  detail::CallStacks<Frame> stacks_;
  int64_t drawn_calls_ = 0;
};

CallGraph::CallGraph(CallGraphOptions options) : state_(std::make_unique<State>(options)) {
  if (options.depth < 0) {
    throw ValueError("CallGraph: depth must not be negative, but is ", options.depth);
  }
  if (options.max_calls < 0) {
    throw ValueError("CallGraph: max_calls must not be negative, but is ", options.max_calls);
  }
}

CallGraph::~CallGraph() = default;

std::string CallGraph::dot() const { return state_->dot(); }

void CallGraph::before(const ObservedCall& call) { state_->begin(call); }
void CallGraph::after(const ObservedCall& call) { state_->succeed(call); }
void CallGraph::failed(const ObservedCall& /*call*/) noexcept { state_->fail(); }
void CallGraph::cast(const ObservedCast& cast) { state_->note_cast(cast); }
void CallGraph::before_backward(const ObservedBackward& step) { state_->begin(step); }
void CallGraph::after_backward(const ObservedBackward& step) { state_->succeed(step); }
void CallGraph::failed_backward(const ObservedBackward& /*step*/) noexcept { state_->fail(); }

}  // namespace opsmith
