#include <opsmith/core/device_runtime.h>
#include <opsmith/core/forks.h>
#include <opsmith/core/text_table.h>
#include <opsmith/observers/call_stacks.h>
#include <opsmith/observers/chrome_trace.h>
#include <opsmith/observers/profiler.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace opsmith {
namespace {

using detail::Activity;
using detail::TraceEvent;
using std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;
using Details = std::vector<TraceEvent::Detail>;

/// A call in progress.
struct Frame {
  ProfileRow* row;
  TraceEvent* event;          // null if the trace has no room for it
  Clock::time_point entered;  // before the profiler's own work on it
  Clock::time_point started;  // after that
  nanoseconds in_parts = {};
  nanoseconds in_profiler = {};  // on behalf of its parts
};

int this_thread_id() {
  thread_local const int id = static_cast<int>(syscall(SYS_gettid));  // glibc 2.28 has no gettid
  return id;
}

void wait_for_streams(List<Value> values) {
  std::optional<Device> awaited;
  for (const Value& value : values) {
    for (const Tensor& tensor : value.tensors()) {
      const Device device = tensor.device();
      if (std::exchange(awaited, device) == device) continue;
      DeviceRuntime* runtime = detail::find_runtime(device.backend());
      if (runtime == nullptr) continue;
      const StreamId stream = runtime->current_stream(device);
      if (!runtime->is_capturing(stream)) runtime->synchronize(stream);  // that would end a capture
    }
  }
}

void add_arguments(Details& details, const Op& op, List<Value> values) {
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    if (values[i].is_none()) continue;
    details.push_back({op.arguments[i].name, detail::summarize(values[i])});
  }
}

std::string summarize_all(List<Value> values) {
  std::vector<std::string> items;
  for (const Value& value : values) {
    items.push_back(detail::summarize(value));
  }
  return detail::join(items);
}

std::string percentage(int64_t part, int64_t whole) {
  const double share = whole != 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
  const auto tenths = static_cast<int64_t>(std::lround(share * 1000));
  return detail::concat(tenths / 10, ".", tenths % 10);
}

}  // namespace

class Profiler::State {
 public:
  explicit State(ProfilerOptions options) : options_(options) {}

  /// `describe` adds the details of the call's event.
  template <class Describe>
  void begin(const Op& op, Activity activity, List<Value> inputs, const Describe& describe) {
    if (options_.synchronize) wait_for_streams(inputs);
    const Clock::time_point entered = Clock::now();
    const std::lock_guard lock(mutex_);
    TraceEvent* event = nullptr;
    if (std::ssize(events_) < options_.max_events) {
      event = &events_.emplace_back(TraceEvent{&op, activity, this_thread_id()});
      describe(event->details);
    } else {
      ++dropped_;
    }
    std::vector<Frame>& stack = stacks_.of_this_thread();
    stack.push_back({&rows_[{&op, activity}], event, entered, {}});
    stack.back().started = Clock::now();
  }

  void succeed(List<Value> inputs, List<Value> results) {
    try {
      if (options_.synchronize) {
        wait_for_streams(inputs);
        wait_for_streams(results);
      }
    } catch (...) {
      fail();  // the call's work has met an error on its device
      throw;
    }
    end(false, results);
  }

  void fail() noexcept { end(true, {}); }

  std::vector<ProfileRow> rows() const {
    const std::lock_guard lock(mutex_);
    std::vector<ProfileRow> rows;
    for (const auto& [key, row] : rows_) {
      if (row.calls != 0) rows.emplace_back(row).name = detail::title_of(*key.first, key.second);
    }
    std::ranges::sort(rows, [](const ProfileRow& a, const ProfileRow& b) {
      return std::tie(b.self_ns, a.name) < std::tie(a.self_ns, b.name);
    });
    return rows;
  }

  std::string chrome_trace() const {
    const std::lock_guard lock(mutex_);
    return detail::write_chrome_trace(events_, dropped_);
  }

 private:
  void end(bool has_failed, List<Value> results) noexcept {
    const Clock::time_point ended = Clock::now();
    const std::lock_guard lock(mutex_);
    std::vector<Frame>& stack = stacks_.of_this_thread();
    const Frame frame = stack.back();
    stack.pop_back();

    const nanoseconds total = ended - frame.started - frame.in_profiler;
    ProfileRow& row = *frame.row;
    row.calls += 1;
    row.failures += has_failed ? 1 : 0;
    row.self_ns += (total - frame.in_parts).count();
    if (std::ranges::find(stack, &row, &Frame::row) == stack.end()) row.total_ns += total.count();
    if (frame.event != nullptr) {
      frame.event->start = frame.started - origin_;
      frame.event->duration = ended - frame.started;
      add_outcome(frame.event->details, has_failed, results);
    }
    if (stack.empty()) return;
    stack.back().in_parts += total;
    stack.back().in_profiler += Clock::now() - frame.entered - total;
  }

  /// The parentheses keep these names apart from those of arguments.
  static void add_outcome(Details& details, bool has_failed, List<Value> results) noexcept try {
    if (has_failed) details.push_back({"(error)", detail::current_error_message()});
    if (!results.empty()) details.push_back({"(results)", summarize_all(results)});
  } catch (const std::bad_alloc&) {
    details.clear();
  }

  const ProfilerOptions options_;
  const Clock::time_point origin_ = Clock::now();

  mutable detail::BriefMutex<> mutex_;
  std::map<std::pair<const Op*, Activity>, ProfileRow> rows_;
  detail::CallStacks<Frame> stacks_;
  std::deque<TraceEvent> events_;
  int64_t dropped_ = 0;
};

Profiler::Profiler(ProfilerOptions options) : state_(std::make_unique<State>(options)) {
  if (options.max_events < 0) {
    throw ValueError("Profiler: max_events must not be negative, but is ", options.max_events);
  }
}

Profiler::~Profiler() = default;

std::vector<ProfileRow> Profiler::rows() const { return state_->rows(); }

std::string Profiler::table() const {
  const std::vector<ProfileRow> all = rows();
  if (all.empty()) return "no calls";
  int64_t whole_ns = 0;
  for (const ProfileRow& row : all) {
    whole_ns += row.self_ns;
  }
  std::vector<detail::TableRow> lines = {{"op", "calls", "self us", "self %", "total us"}};
  for (const ProfileRow& row : all) {
    const std::string note =
        row.failures != 0 ? detail::concat(" (", row.failures, " failed)") : "";
    lines.push_back({row.name + note, std::to_string(row.calls), detail::in_thousands(row.self_ns),
                     percentage(row.self_ns, whole_ns), detail::in_thousands(row.total_ns)});
  }
  return detail::lay_out_table(lines, 1);
}

std::string Profiler::chrome_trace() const { return state_->chrome_trace(); }

void Profiler::before(const ObservedCall& call) {
  state_->begin(call.op, detail::activity_of(call.form), call.arguments, [&](Details& details) {
    add_arguments(details, call.op, call.arguments);
    if (call.form == Form::Out) details.push_back({"(out)", detail::summarize(Value(call.out))});
  });
}

void Profiler::after(const ObservedCall& call) { state_->succeed(call.arguments, call.results); }

void Profiler::failed(const ObservedCall& /*call*/) noexcept { state_->fail(); }

void Profiler::before_backward(const ObservedBackward& step) {
  state_->begin(step.op, Activity::Backward, step.of_results, [&](Details& details) {
    details.push_back({"(grad)", summarize_all(step.of_results)});
    add_arguments(details, step.op, step.saved);
  });
}

void Profiler::after_backward(const ObservedBackward& step) {
  std::vector<Value> gradients;
  try {
    for (const Tensor& gradient : step.gradients) {
      if (gradient.defined()) gradients.emplace_back(gradient);
    }
  } catch (const std::bad_alloc&) {
    state_->fail();
    throw;
  }
  state_->succeed(step.of_results, gradients);
}

void Profiler::failed_backward(const ObservedBackward& /*step*/) noexcept { state_->fail(); }

}  // namespace opsmith
