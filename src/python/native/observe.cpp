// Observers as context managers. A class that is bound with Observer as its base is one.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <opsmith/core/forks.h>
#include <opsmith/observers/call_graph.h>
#include <opsmith/observers/profiler.h>
#include <opsmith/observers/selection_recorder.h>

#include <algorithm>
#include <list>
#include <thread>

#include "convert.h"
#include "gil.h"

namespace opsmith::python {
namespace {

using namespace nb::literals;

/// A `with` block that has not ended.
struct Block {
  explicit Block(std::shared_ptr<Observer> entered)
      : observer(entered.get()), scope(std::move(entered)) {}

  const Observer* observer;
  std::thread::id thread = std::this_thread::get_id();
  ObserverScope scope;
};

/// The latest first. The GIL guards them, and those that are open at exit stay so.
std::list<Block>& open_blocks() {
  static auto& blocks = *new std::list<Block>;
  return blocks;
}

nb::object enter_block(Observer& observer) {
  const nb::object self = nb::find(observer);
  // The entering thread may be the last to let go, within an op or at its end, without the GIL.
  const auto release = [owner = nb::handle(self.inc_ref())](Observer* /*observer*/) {
    with_gil_if_running([&] { owner.dec_ref(); });
  };
  open_blocks().emplace_front(std::shared_ptr<Observer>(&observer, release));
  return self;
}

void exit_block(const Observer& observer, const nb::args& /*exception*/) {
  std::list<Block>& blocks = open_blocks();
  auto block = std::ranges::find_if(blocks, [&](const Block& each) {
    return each.observer == &observer && each.thread == std::this_thread::get_id();
  });
  // A generator may be closed by another thread than the one that ran it.
  if (block == blocks.end()) block = std::ranges::find(blocks, &observer, &Block::observer);
  if (block == blocks.end()) throw Error("__exit__: the observer has not been entered");
  blocks.erase(block);
}

/// Keeps one thread's calls for opsmith.observe. It runs no Python code during an op.
class Recorder final : public Observer {
 public:
  nb::list calls() const {
    constexpr const char* kForms[] = {"plain", "out", "in_place"};
    nb::list calls;
    for (const Record& record : records()) {
      calls.append(nb::make_tuple(
          nb::cast(record.op, nb::rv_policy::reference), kForms[static_cast<size_t>(record.form)],
          to_tuple<Value>(record.arguments), to_tuple<Value>(record.results), record.depth));
    }
    return calls;
  }

 private:
  struct Record {
    const Op* op;
    Form form;
    int depth;
    std::vector<Value> arguments;
    std::vector<Value> results;
  };

  std::vector<Record> records() const {
    const std::lock_guard lock(mutex_);
    return log_;
  }

  void before(const ObservedCall& call) override {
    const std::lock_guard lock(mutex_);
    log_.push_back(
        {&call.op, call.form, call.depth, {call.arguments.begin(), call.arguments.end()}, {}});
    running_.push_back(log_.size() - 1);  // last, since a `before` that throws gets no ending
  }

  void after(const ObservedCall& call) override {
    const std::lock_guard lock(mutex_);
    Record& record = log_[running_.back()];
    running_.pop_back();
    record.results.assign(call.results.begin(), call.results.end());
  }

  void failed(const ObservedCall& /*call*/) noexcept override { running_.pop_back(); }

  // Another thread may end the block, and read the log, during an op.
  mutable detail::BriefMutex<> mutex_;
  std::vector<Record> log_;
  std::vector<size_t> running_;
};

void bind_profiler(nb::module_& module) {
  nb::class_<ProfileRow>(module, "ProfileRow", "The calls of one op, with times in nanoseconds.")
      .def_ro("name", &ProfileRow::name)
      .def_ro("calls", &ProfileRow::calls)
      .def_ro("failures", &ProfileRow::failures)
      .def_ro("self_ns", &ProfileRow::self_ns)
      .def_ro("total_ns", &ProfileRow::total_ns)
      .def("__repr__", [](const ProfileRow& row) {
        return detail::concat("<", row.calls, " x ", row.name, ": ", row.self_ns, " ns self, ",
                              row.total_ns, " ns total>");
      });

  const ProfilerOptions defaults;
  nb::class_<Profiler, Observer>(module, "Profiler", nb::is_final(),
                                 "Times the calls of each thread that is inside its `with` block.")
      .def(
          "__init__",
          [](Profiler* self, bool synchronize, int64_t max_events) {
            new (self) Profiler({.synchronize = synchronize, .max_events = max_events});
          },
          nb::kw_only(), "synchronize"_a = defaults.synchronize,
          "max_events"_a = defaults.max_events)
      .def("rows", &Profiler::rows, "A row for each op, by falling self time.")
      .def("table", &Profiler::table, "The rows as text.")
      .def("chrome_trace", &Profiler::chrome_trace, "Each call, as JSON that Perfetto opens.");
}

void bind_call_graph(nb::module_& module) {
  const CallGraphOptions defaults;
  nb::class_<CallGraph, Observer>(module, "CallGraph", nb::is_final(),
                                  "Draws the calls of each thread that is inside its `with` block.")
      .def(
          "__init__",
          [](CallGraph* self, int64_t depth, int64_t max_calls) {
            new (self) CallGraph({.depth = depth, .max_calls = max_calls});
          },
          nb::kw_only(), "depth"_a = defaults.depth, "max_calls"_a = defaults.max_calls)
      .def("dot", &CallGraph::dot, "The picture in Graphviz's language.");
}

}  // namespace

void bind_observe(nb::module_& module) {
  nb::class_<Observer>(module, "_Observer")
      .def("__enter__", enter_block)
      .def("__exit__", exit_block);
  nb::class_<Recorder, Observer>(module, "Recorder", nb::is_final())
      .def(nb::init<>())
      .def("calls", &Recorder::calls);
  nb::class_<SelectionRecorder, Observer>(
      module, "SelectionRecorder", nb::is_final(),
      "Notes what a selective build needs for the calls inside its `with` block.")
      .def(nb::init<>())
      .def("yaml", &SelectionRecorder::yaml,
           "The text of a file for the build option `selection`.");
  bind_profiler(module);
  bind_call_graph(module);
}

}  // namespace opsmith::python
