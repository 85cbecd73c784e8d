#include "report.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

namespace opsmith::fuzz {
namespace {

const bool is_verbose = std::getenv("OPSMITH_FUZZ_VERBOSE") != nullptr;
std::function<std::string()> describe_case;
std::string input_name = "libFuzzer";

void print_case() {
  if (!describe_case) return;
  std::fprintf(stderr, "case from %s: %s\n", input_name.c_str(), describe_case().c_str());
}

struct Tally {
  std::map<std::string, bool> reached;
  size_t cases = 0;
  size_t successes = 0;

  std::vector<std::string> missed() const {
    std::vector<std::string> kinds;
    for (const auto& [kind, succeeded] : reached) {
      if (!succeeded) kinds.push_back(kind);
    }
    return kinds;
  }

  ~Tally() {
    if (cases == 0) return;
    const std::vector<std::string> kinds = missed();
    std::fprintf(stderr, "%zu of %zu cases succeeded, in %zu of %zu kinds%s%s\n", successes, cases,
                 reached.size() - kinds.size(), reached.size(),
                 kinds.empty() ? "" : "; never: ", detail::join(kinds).c_str());
  }
} total;

}  // namespace

CaseInHand::CaseInHand(std::function<std::string()> describe) {
  describe_case = std::move(describe);
  if (is_verbose) print_case();
}

CaseInHand::~CaseInHand() { describe_case = nullptr; }

void name_input(std::string name) { input_name = std::move(name); }

void trace(const char* outcome) {
  if (is_verbose) std::fprintf(stderr, "  -> %s\n", outcome);
}

void remark(const std::string& text) {
  std::fprintf(stderr, "remark: %s\n", text.c_str());
  print_case();
}

void abort_with(const std::string& finding) {
  std::fprintf(stderr, "finding: %s\n", finding.c_str());
  print_case();
  std::abort();
}

void tally(const std::string& kind, bool succeeded) {
  total.reached[kind] |= succeeded;
  ++total.cases;
  total.successes += succeeded ? 1 : 0;
}

double share_reached() {
  return 1 - static_cast<double>(total.missed().size()) / static_cast<double>(total.reached.size());
}

}  // namespace opsmith::fuzz

// NOLINTBEGIN(bugprone-reserved-identifier)
// A call that asks for more memory gets a MemoryError.
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=256";
}
extern "C" const char* __ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }

// The sanitizers call these before a report.
extern "C" void __asan_on_error() { opsmith::fuzz::print_case(); }
extern "C" void __ubsan_on_report() { opsmith::fuzz::print_case(); }
// NOLINTEND(bugprone-reserved-identifier)
