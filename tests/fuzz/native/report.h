// What a harness tells its user: the case in hand, a broken property, and how much it reached.
#pragma once

#include <opsmith/core/text.h>

#include <functional>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace opsmith::fuzz {

/// Names the case in hand until the end of the scope. It is printed with a finding, and also at
/// once if OPSMITH_FUZZ_VERBOSE is set.
class CaseInHand {
 public:
  explicit CaseInHand(std::function<std::string()> describe);
  ~CaseInHand();
  CaseInHand(const CaseInHand&) = delete;
  CaseInHand& operator=(const CaseInHand&) = delete;
};

/// Says where the cases to come are from, so that a finding can be repeated.
void name_input(std::string name);

/// Prints how the case in hand ended, if OPSMITH_FUZZ_VERBOSE is set.
void trace(const char* outcome);

/// Prints something that may be a fault, with the case in hand.
void remark(const std::string& text);

[[noreturn]] void abort_with(const std::string& finding);

template <class... Parts>
void require(bool holds, const Parts&... finding) {
  if (!holds) abort_with(detail::concat(finding...));
}

/// Counts a case of some kind, such as an op. A harness whose cases are all refused tests little,
/// so the kinds that never succeeded are printed at exit.
void tally(const std::string& kind, bool succeeded);

/// Of the kinds that were tried, the share that succeeded at least once.
double share_reached();

}  // namespace opsmith::fuzz
