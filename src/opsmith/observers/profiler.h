// An observer that times calls. See docs/observers.md.
#pragma once

#include <opsmith/dispatch/observer.h>

namespace opsmith {

struct ProfilerOptions {
  /// On a device whose work runs behind the host's, wait for the stream before and after each call.
  /// Otherwise a call's time is only that of queueing its work.
  bool synchronize = true;
  /// The trace holds the first so many calls. The table counts all.
  int64_t max_events = 1'000'000;
};

/// The calls of one op, of its in-place form, or of its backward.
struct ProfileRow {
  std::string name;
  int64_t calls = 0;
  int64_t failures = 0;  // the calls that threw
  int64_t self_ns = 0;   // without the time of the ops that they called
  int64_t total_ns = 0;  // with it; a call within another of the same row adds nothing
};

/// Any number of threads may show it their calls, and any may read it at any time. It holds no
/// tensor.
class OPSMITH_API Profiler final : public Observer {
 public:
  explicit Profiler(ProfilerOptions options = {});
  ~Profiler() override;

  /// The calls that have ended, by falling self time.
  std::vector<ProfileRow> rows() const;
  std::string table() const;
  /// JSON that Perfetto and chrome://tracing open.
  std::string chrome_trace() const;

 private:
  class State;

  void before(const ObservedCall& call) override;
  void after(const ObservedCall& call) override;
  void failed(const ObservedCall& call) noexcept override;
  void before_backward(const ObservedBackward& step) override;
  void after_backward(const ObservedBackward& step) override;
  void failed_backward(const ObservedBackward& step) noexcept override;

  std::unique_ptr<State> state_;
};

}  // namespace opsmith
