// Recording a thread's calls for opsmith.observe.
#include <opsmith/dispatch/observer.h>

#include "convert.h"

namespace opsmith::python {
namespace {

struct Record {
  const Op* op;
  Form form;
  int depth;
  std::vector<Value> arguments;
  std::vector<Value> results;
};

nb::tuple record_to_python(const Record& record) {
  constexpr const char* kForms[] = {"plain", "out", "in_place"};
  return nb::make_tuple(nb::cast(record.op, nb::rv_policy::reference),
                        kForms[static_cast<size_t>(record.form)], to_tuple<Value>(record.arguments),
                        to_tuple<Value>(record.results), record.depth);
}

/// One log for all of a thread's recordings, so that they may end in any order although observer
/// scopes must nest. It runs no Python code during an op, and so needs no GIL.
class Recorder : public Observer {
 public:
  size_t start() {
    if (recordings_++ == 0) scope_.emplace(*this);
    return log_.size();
  }

  std::vector<Record> stop(size_t start) {
    if (recordings_ == 0 || start > log_.size())
      throw Error("observe: this thread is not recording");
    std::vector<Record> records(log_.begin() + static_cast<ptrdiff_t>(start), log_.end());
    if (--recordings_ == 0) {
      scope_.reset();
      std::exchange(log_, {});
    }
    return records;
  }

 private:
  void before(const ObservedCall& call) override {
    running_.push_back(log_.size());
    log_.push_back(
        {&call.op, call.form, call.depth, {call.arguments.begin(), call.arguments.end()}, {}});
  }

  void after(const ObservedCall& call) override {
    log_[running_.back()].results.assign(call.results.begin(), call.results.end());
    running_.pop_back();
  }

  void failed(const ObservedCall& /*call*/) noexcept override { running_.pop_back(); }

  std::vector<Record> log_;
  std::vector<size_t> running_;
  size_t recordings_ = 0;
  std::optional<ObserverScope> scope_;
};

thread_local Recorder recorder;

nb::list stop_recording(size_t start) {
  nb::list calls;
  for (const Record& record : recorder.stop(start)) {
    calls.append(record_to_python(record));
  }
  return calls;
}

}  // namespace

void bind_observe(nb::module_& module) {
  module.def("start_recording", [] { return recorder.start(); });
  module.def("stop_recording", stop_recording, nb::arg("start"));
}

}  // namespace opsmith::python
