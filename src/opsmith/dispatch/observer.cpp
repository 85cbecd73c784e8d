#include <opsmith/dispatch/observer.h>

namespace opsmith {
namespace {

constinit thread_local ObserverScope* innermost_scope = nullptr;

}  // namespace

/// Walks the scopes, so that each observer that saw `before` sees exactly one ending.
class ObserverChain {
 public:
  ObserverChain(detail::Call& call, void (*next)(detail::Call&))
      : call_(call),
        next_(next),
        arguments_(call.arguments, call.arguments + call.op->arguments.size()) {}

  void run(ObserverScope* scope) {
    if (scope == nullptr) {
      const detail::LayerScope observed(detail::kObserverLayer, true);
      next_(call_);
      return;
    }
    ObservedCall seen{*call_.op, call_.form, arguments_, call_.out, {}, scope->depth_};
    scope->observer_.before(seen);
    ++scope->depth_;
    try {
      run(scope->outer_);
    } catch (...) {
      --scope->depth_;
      scope->observer_.failed(seen);
      throw;
    }
    --scope->depth_;
    seen.results = {call_.results, call_.op->results.size()};
    scope->observer_.after(seen);
  }

 private:
  detail::Call& call_;
  void (*next_)(detail::Call&);
  std::vector<Value> arguments_;  // a copy, since the layers below replace those of the call
};

Observer::~Observer() = default;

ObserverScope::ObserverScope(Observer& observer)
    : observer_(observer), outer_(std::exchange(innermost_scope, this)) {}

ObserverScope::~ObserverScope() { innermost_scope = outer_; }

void detail::run_observed(Call& call, void (*next)(Call&)) {
  const LayerScope unobserved(kObserverLayer, false);
  ObserverChain(call, next).run(innermost_scope);
}

}  // namespace opsmith
