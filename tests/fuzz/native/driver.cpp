// Runs a harness without libFuzzer: on the files of a folder, and then on seeded inputs.
#include <dlfcn.h>
#include <opsmith/core/parallel.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

#include "report.h"

namespace {

constexpr unsigned kSecondsForEach = 20;

/// A signal that a sanitizer handles is left to it.
void report_fatal_signals() {
  const auto report = [](int number) {
    opsmith::fuzz::abort_with(number == SIGALRM ? "it hangs" : "signal " + std::to_string(number));
  };
  for (const int number : {SIGALRM, SIGBUS, SIGFPE, SIGSEGV}) {
    struct sigaction present{};
    sigaction(number, nullptr, &present);
    if (present.sa_handler == SIG_DFL) std::signal(number, report);
  }
}

/// Some ops size their result by an element, which may be huge. AddressSanitizer has its own cap.
void cap_memory() {
  if (dlsym(RTLD_DEFAULT, "__asan_init") != nullptr) return;
  constexpr rlim_t kMostBytes = rlim_t{768} << 20;
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, pages * getpagesize() + kMostBytes);
  setrlimit(RLIMIT_AS, &limit);
}

void run(const std::string& name, const void* bytes, size_t size) {
  opsmith::fuzz::name_input(name);
  alarm(kSecondsForEach);
  LLVMFuzzerTestOneInput(static_cast<const uint8_t*>(bytes), size);
  alarm(0);
}

}  // namespace

int main(int count, char** words) {
  if (count != 4 && count != 5) {
    std::fprintf(stderr, "usage: %s FOLDER FIRST_SEED COUNT [LEAST_SHARE_REACHED]\n", words[0]);
    return 2;
  }
  opsmith::set_num_threads(1);  // each further thread would take addresses for its stack and heap
  report_fatal_signals();
  cap_memory();
  for (const auto& entry : std::filesystem::directory_iterator(words[1])) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::vector<char> bytes{std::istreambuf_iterator<char>(file), {}};
    run(entry.path(), bytes.data(), bytes.size());
  }
  const uint64_t first = std::stoull(words[2]);
  for (uint64_t seed = first; seed < first + std::stoull(words[3]); ++seed) {
    run("seed " + std::to_string(seed), &seed, sizeof seed);
  }
  opsmith::fuzz::require(count == 4 || opsmith::fuzz::share_reached() >= std::stod(words[4]),
                         "too few kinds of case ever succeeded: ", opsmith::fuzz::share_reached());
}
