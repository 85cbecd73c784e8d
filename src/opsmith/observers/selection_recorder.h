// Finding out what a selective build must hold, by watching a program run.
#pragma once

#include <opsmith/dispatch/observer.h>

#include <memory>

namespace opsmith {

/// Notes the built-in ops, the dtypes and the gradients that it sees. Threads may share one, each
/// with an ObserverScope of its own.
class OPSMITH_API SelectionRecorder : public Observer {
 public:
  SelectionRecorder();
  ~SelectionRecorder() override;
  SelectionRecorder(const SelectionRecorder&) = delete;
  SelectionRecorder& operator=(const SelectionRecorder&) = delete;

  /// The text of a file for the build option `selection`.
  std::string yaml() const;

  void before(const ObservedCall& call) override;
  void after(const ObservedCall& call) override;

 private:
  struct Seen;
  std::unique_ptr<Seen> seen_;
};

}  // namespace opsmith
