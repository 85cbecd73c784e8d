// The calls in progress that an observer has seen begin, thread by thread.
#pragma once

#include <map>
#include <thread>
#include <vector>

namespace opsmith::detail {

/// Its owner locks it.
template <class Frame>
class CallStacks {
 public:
  /// It allocates only if this thread has no call in progress.
  std::vector<Frame>& of_this_thread() {
    const std::thread::id thread = std::this_thread::get_id();
    if (const auto found = stacks_.find(thread); found != stacks_.end()) return found->second;
    // A newcomer clears up after the others, which may have ended.
    std::erase_if(stacks_, [](const auto& item) { return item.second.empty(); });
    return stacks_[thread];
  }

 private:
  std::map<std::thread::id, std::vector<Frame>> stacks_;
};

}  // namespace opsmith::detail
