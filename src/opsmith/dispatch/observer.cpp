#include <opsmith/core/lifetime.h>
#include <opsmith/dispatch/observer.h>

namespace opsmith {

/// One scope's link in its thread's list. Other threads touch only `has_ended`.
struct detail::Attachment {
  std::shared_ptr<Observer> observer;
  std::shared_ptr<Attachment> outer;
  int depth = 0;
  std::atomic<bool> has_ended = false;
};

namespace {

using detail::Attachment;
using Link = std::shared_ptr<Attachment>;

class ThreadObservers;

/// Null before the thread's first scope and after its end.
constinit thread_local ThreadObservers* this_thread_observers = nullptr;

/// Keeps the thread's observer layer on while it has observers and is in none of their callbacks.
class ThreadObservers final : public detail::ThreadState {
 public:
  ThreadObservers() { this_thread_observers = this; }
  ~ThreadObservers() override {
    this_thread_observers = nullptr;
    detail::active_layers &= ~detail::kObserverLayer;
  }

  void attach(const Link& link) {
    link->outer = std::exchange(innermost_, link);
    update_layer();
  }

  /// Forgets the scopes that have ended, and gives the innermost of the others.
  const Link& innermost() noexcept {
    for (Link* link = &innermost_; *link != nullptr;) {
      if ((*link)->has_ended) {
        *link = Link((*link)->outer);
      } else {
        link = &(*link)->outer;
      }
    }
    update_layer();
    return innermost_;
  }

  template <class Event>
  void tell(const Link& link, void (Observer::*callback)(const Event&), const Event& event) {
    set_in_callback(true);
    try {
      (*link->observer.*callback)(event);
    } catch (...) {
      set_in_callback(false);
      throw;
    }
    set_in_callback(false);
  }

 private:
  void set_in_callback(bool in_callback) {
    in_callback_ = in_callback;
    update_layer();
  }

  void update_layer() const {
    detail::active_layers &= ~detail::kObserverLayer;
    if (innermost_ != nullptr && !in_callback_) detail::active_layers |= detail::kObserverLayer;
  }

  Link innermost_;
  bool in_callback_ = false;
};

bool is_repeated_further_out(const Attachment& attachment) {
  for (const Attachment* outer = attachment.outer.get(); outer; outer = outer->outer.get()) {
    if (outer->observer == attachment.observer && !outer->has_ended) return true;
  }
  return false;
}

/// The first scope from `link` outwards whose observer is to be told. The copy keeps it alive.
Link next_to_tell(Link link) {
  while (link != nullptr && (link->has_ended || is_repeated_further_out(*link))) {
    link = Link(link->outer);
  }
  return link;
}

/// Walks the scopes, so that each observer that saw `before` sees exactly one ending.
void observe_call(const Link& link, ObservedCall seen, detail::Call& call,
                  void (*next)(detail::Call&)) {
  if (link == nullptr) return next(call);
  ThreadObservers& thread = *this_thread_observers;
  seen.depth = link->depth;
  thread.tell(link, &Observer::before, seen);
  ++link->depth;
  try {
    observe_call(next_to_tell(link->outer), seen, call, next);
  } catch (...) {
    --link->depth;
    thread.tell<ObservedCall>(link, &Observer::failed, seen);
    throw;
  }
  --link->depth;
  seen.results = {call.results, call.op->results.size()};
  thread.tell(link, &Observer::after, seen);
}

TensorList observe_backward(const Link& link, ObservedBackward seen,
                            const std::function<TensorList()>& next) {
  if (link == nullptr) return next();
  ThreadObservers& thread = *this_thread_observers;
  thread.tell(link, &Observer::before_backward, seen);
  try {
    seen.gradients = observe_backward(next_to_tell(link->outer), seen, next);
  } catch (...) {
    thread.tell<ObservedBackward>(link, &Observer::failed_backward, seen);
    throw;
  }
  thread.tell(link, &Observer::after_backward, seen);
  return seen.gradients;
}

Link first_to_tell() {
  ThreadObservers* thread = this_thread_observers;
  return thread != nullptr ? next_to_tell(thread->innermost()) : nullptr;
}

}  // namespace

Observer::~Observer() = default;

ObserverScope::ObserverScope(Observer& observer)
    : ObserverScope(std::shared_ptr<Observer>(std::shared_ptr<void>(), &observer)) {}

ObserverScope::ObserverScope(std::shared_ptr<Observer> observer)
    : attachment_(std::make_shared<Attachment>()) {
  if (observer == nullptr) throw ValueError("ObserverScope: observer must not be null");
  if (this_thread_observers == nullptr) {
    detail::ThreadState::keep(std::make_unique<ThreadObservers>());
  }
  attachment_->observer = std::move(observer);
  this_thread_observers->attach(attachment_);
}

void ObserverScope::end() noexcept {
  attachment_->has_ended = true;
  // If the scope is another thread's, that one forgets it at its next call.
  if (this_thread_observers != nullptr) this_thread_observers->innermost();
}

void detail::run_observed(Call& call, void (*next)(Call&)) {
  // A copy, since the layers below replace the arguments of the call.
  const std::vector<Value> arguments(call.arguments, call.arguments + call.op->arguments.size());
  observe_call(first_to_tell(), {*call.op, call.form, arguments, call.out, {}, 0}, call, next);
}

void detail::run_observed(const ObservedBackward& step, const std::function<TensorList()>& next) {
  observe_backward(first_to_tell(), step, next);
}

void detail::report_to_observers(const ObservedCast& cast) {
  for (Link link = first_to_tell(); link != nullptr; link = next_to_tell(link->outer)) {
    this_thread_observers->tell(link, &Observer::cast, cast);
  }
}

}  // namespace opsmith
