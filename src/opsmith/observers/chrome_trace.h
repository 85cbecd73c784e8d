// Timed calls in Chrome's Trace Event Format, which Perfetto reads.
#pragma once

#include <opsmith/observers/call_text.h>

#include <chrono>
#include <deque>

namespace opsmith::detail {

struct TraceEvent {
  struct Detail {
    const char* name;
    std::string text;
  };

  const Op* op;
  Activity activity;
  int thread;
  std::chrono::nanoseconds start = {};
  std::optional<std::chrono::nanoseconds> duration = {};  // none while the call is in progress
  std::vector<Detail> details = {};
};

/// `events` are in the order in which they began. `dropped` counts those that are not among them.
std::string write_chrome_trace(const std::deque<TraceEvent>& events, int64_t dropped);

/// "1234.567" for 1234567, in any locale.
std::string in_thousands(int64_t count);

}  // namespace opsmith::detail
