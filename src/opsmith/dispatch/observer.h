// Watching the calls that a thread makes. See docs/observers.md.
#pragma once

#include <opsmith/dispatch/call.h>

#include <functional>
#include <memory>

namespace opsmith {

enum class CastMethod : uint8_t;  // autocast/report.h

/// A call as its caller made it, before any cast. It lasts only for the callback, but copies of its
/// values can be kept, and `call(op, arguments, out)` replays it.
struct ObservedCall {
  const Op& op;
  Form form;
  List<Value> arguments;  // all of them, defaults included
  TensorList out;         // `out`, or for the in-place form the first argument
  List<Value> results;    // empty until the call has returned
  int depth;              // 0 for the program's own calls, 1 for the parts of those, and so on
};

/// What autocast did to one tensor of the call in progress.
struct ObservedCast {
  const Op& op;
  size_t argument;  // its position in the op's signature
  DType from;
  DType to;
  CastMethod how;
};

/// The step of a backward that finds the gradients of one recorded call. The ops that it calls are
/// observed too, at the depth of the backward itself. A formula's gradient kernel is no op.
struct ObservedBackward {
  const Op& op;
  List<Value> saved;       // the call's arguments and then its results; None for unread tensors
  List<Value> of_results;  // the gradient of each result
  /// Empty until the step has returned. Then one for each tensor of the arguments, which is
  /// undefined where it is not wanted or is zero.
  TensorList gradients;
};

/// Ops that an observer calls are not observed. If it throws, the call fails with that exception.
class OPSMITH_API Observer {
 public:
  virtual ~Observer();
  virtual void before(const ObservedCall& /*call*/) {}
  virtual void after(const ObservedCall& /*call*/) {}
  /// In place of `after` if the op throws. `std::current_exception()` gives the error.
  virtual void failed(const ObservedCall& /*call*/) noexcept {}

  virtual void cast(const ObservedCast& /*cast*/) {}

  virtual void before_backward(const ObservedBackward& /*step*/) {}
  virtual void after_backward(const ObservedBackward& /*step*/) {}
  virtual void failed_backward(const ObservedBackward& /*step*/) noexcept {}
};

namespace detail {
struct Attachment;
}

/// Shows this thread's calls to `observer` until the end of the scope. Scopes nest, and may end in
/// any order. An observer that is in several of a thread's scopes sees each call once.
class OPSMITH_API ObserverScope {
 public:
  explicit ObserverScope(Observer& observer);
  /// Keeps the observer alive for the calls in progress, so any thread may end this scope.
  explicit ObserverScope(std::shared_ptr<Observer> observer);
  ~ObserverScope() { end(); }
  ObserverScope(const ObserverScope&) = delete;
  ObserverScope& operator=(const ObserverScope&) = delete;

  /// Ends the scope early. The observer still sees the end of each call that it saw begin.
  void end() noexcept;

 private:
  std::shared_ptr<detail::Attachment> attachment_;
};

namespace detail {

inline bool is_observed() { return (active_layers & kObserverLayer) != 0; }

/// Tells this thread's observers about the call, around `next`.
void run_observed(Call& call, void (*next)(Call&));

/// The same for a step of backward. `next` gives its gradients.
void run_observed(const ObservedBackward& step, const std::function<TensorList()>& next);

void report_to_observers(const ObservedCast& cast);

}  // namespace detail
}  // namespace opsmith
