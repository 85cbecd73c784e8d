#include <opsmith/observers/chrome_trace.h>
#include <opsmith/observers/quoting.h>
#include <unistd.h>

namespace opsmith::detail {
namespace {

/// A "complete" event, whose times are in microseconds.
std::string write_event(const TraceEvent& event, int process) {
  std::vector<std::string> details;
  details.reserve(event.details.size());
  for (const auto& [name, text] : event.details) {
    details.push_back(concat(quote_for_json(name), ": ", quote_for_json(text)));
  }
  return concat(R"({"name": )", quote_for_json(title_of(*event.op, event.activity)),
                R"(, "cat": ")", event.activity == Activity::Backward ? "backward" : "op",
                R"(", "ph": "X", "pid": )", process, R"(, "tid": )", event.thread, R"(, "ts": )",
                in_thousands(event.start.count()), R"(, "dur": )",
                in_thousands(event.duration->count()), R"(, "args": {)", join(details), "}}");
}

}  // namespace

std::string write_chrome_trace(const std::deque<TraceEvent>& events, int64_t dropped) {
  const int process = getpid();
  std::string text = R"({"traceEvents": [)";
  text += concat("\n", R"({"name": "process_name", "ph": "M", "pid": )", process,
                 R"(, "args": {"name": "opsmith"}})");
  for (const TraceEvent& event : events) {
    if (event.duration) text += ",\n" + write_event(event, process);
  }
  text += concat("\n", R"(], "displayTimeUnit": "ns", "otherData": {"dropped_calls": )", dropped,
                 "}}\n");
  return text;
}

std::string in_thousands(int64_t count) {
  return concat(count / 1000, ".", std::to_string(1000 + count % 1000).substr(1));
}

}  // namespace opsmith::detail
