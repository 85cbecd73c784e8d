#include <opsmith/core/backend.h>
#include <opsmith/core/cpu_allocator.h>
#include <opsmith/core/error.h>
#include <opsmith/core/forks.h>
#include <opsmith/core/lifetime.h>
#include <opsmith/core/plugin.h>

#include <atomic>

namespace opsmith {
namespace {

/// Names are written once, before `count` covers them, so reading needs no lock.
struct Registry {
  struct Slot {
    std::string name;
    std::atomic<Allocator*> allocator = nullptr;
  };

  detail::BriefMutex<> writing;
  Slot slots[kMaxBackends] = {{"cpu", &detail::cpu_allocator()}, {"meta"}, {"cuda"}};
  std::atomic<size_t> count = static_cast<size_t>(Backend::Cuda) + 1;

  std::optional<Backend> find(std::string_view name) const {
    for (size_t i = 0; i < count; ++i) {
      if (slots[i].name == name) return static_cast<Backend>(i);
    }
    return std::nullopt;
  }

  const Slot& slot(Backend backend) const {
    const auto index = static_cast<size_t>(backend);
    if (index >= count) throw ValueError("no back end has the number ", index);
    return slots[index];
  }
};

Registry& registry() { return detail::process_wide<Registry>(); }

}  // namespace

Allocator::~Allocator() = default;

Backend register_backend(std::string_view name, Allocator& allocator) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789_";
  if (name.empty() || name.find_first_not_of(kAllowed) != std::string_view::npos) {
    throw ValueError("register_backend: name must consist of a-z, 0-9 and _, but is \"", name,
                     "\"");
  }
  Registry& known = registry();
  const std::lock_guard lock(known.writing);
  if (const auto found = known.find(name)) {
    if (found != Backend::Cuda || known.slot(*found).allocator != nullptr) {
      throw ValueError("register_backend: the name \"", name, "\" is taken");
    }
    known.slots[static_cast<size_t>(*found)].allocator = &allocator;
    return *found;
  }
  const size_t index = known.count;
  if (index == kMaxBackends) {
    throw Error("register_backend: a process has at most ", kMaxBackends, " back ends");
  }
  known.slots[index].name = name;
  known.slots[index].allocator = &allocator;
  known.count = index + 1;
  return static_cast<Backend>(index);
}

Backend find_backend(std::string_view name) {
  if (const auto found = registry().find(name)) return *found;
  throw ValueError("unknown device \"", name, "\"; the back ends are ", detail::join(backends()));
}

std::vector<Backend> backends() {
  std::vector<Backend> known;
  for (size_t i = 0; i < registry().count; ++i) {
    const auto backend = static_cast<Backend>(i);
    if (backend != Backend::Cuda || registry().slot(backend).allocator != nullptr ||
        detail::has_cuda_plugin()) {
      known.push_back(backend);
    }
  }
  return known;
}

std::string to_string(Backend backend) { return registry().slot(backend).name; }

Allocator& detail::allocator_of(Backend backend) {
  const Registry::Slot& slot = registry().slot(backend);
  if (slot.allocator == nullptr && backend == Backend::Cuda && has_cuda_plugin()) {
    load_cuda_plugin();
  }
  Allocator* allocator = slot.allocator;
  if (allocator == nullptr) {
    throw Error("this build has no ", backend, " back end; the back ends are ", join(backends()));
  }
  return *allocator;
}

}  // namespace opsmith
