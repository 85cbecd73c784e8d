// Watching the calls that a thread makes.
#pragma once

#include <opsmith/dispatch/call.h>

namespace opsmith {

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

/// Ops that an observer calls are not observed. If it throws, the call fails with that exception.
class OPSMITH_API Observer {
 public:
  virtual ~Observer();
  virtual void before(const ObservedCall& /*call*/) {}
  virtual void after(const ObservedCall& /*call*/) {}
  /// In place of `after` if the op throws.
  virtual void failed(const ObservedCall& /*call*/) noexcept {}
};

/// Shows this thread's calls to `observer` until the end of the scope. Scopes nest.
class OPSMITH_API ObserverScope {
 public:
  explicit ObserverScope(Observer& observer);
  ~ObserverScope();
  ObserverScope(const ObserverScope&) = delete;
  ObserverScope& operator=(const ObserverScope&) = delete;

 private:
  friend class ObserverChain;

  Observer& observer_;
  ObserverScope* outer_;
  int depth_ = 0;
  detail::LayerScope layer_{detail::kObserverLayer, true};
};

namespace detail {

/// Tells this thread's observers about the call, around `next`.
void run_observed(Call& call, void (*next)(Call&));

}  // namespace detail
}  // namespace opsmith
