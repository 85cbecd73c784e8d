// An observer that draws calls, with edges that follow the data. See docs/observers.md.
#pragma once

#include <opsmith/dispatch/observer.h>

namespace opsmith {

struct CallGraphOptions {
  /// 0 draws the program's own calls, 1 their parts too, and so on.
  int64_t depth = 0;
  /// The picture holds the first so many calls, and a count of the rest.
  int64_t max_calls = 10'000;
};

/// Any number of threads may show it their calls, and any may read it at any time. It holds no
/// tensor and reads no element.
class OPSMITH_API CallGraph final : public Observer {
 public:
  explicit CallGraph(CallGraphOptions options = {});
  ~CallGraph() override;

  /// The picture in Graphviz's language.
  std::string dot() const;

 private:
  class State;

  void before(const ObservedCall& call) override;
  void after(const ObservedCall& call) override;
  void failed(const ObservedCall& call) noexcept override;
  void cast(const ObservedCast& cast) override;
  void before_backward(const ObservedBackward& step) override;
  void after_backward(const ObservedBackward& step) override;
  void failed_backward(const ObservedBackward& step) noexcept override;

  std::unique_ptr<State> state_;
};

}  // namespace opsmith
