#include <opsmith/core/forks.h>
#include <opsmith/core/lifetime.h>
#include <opsmith/dispatch/registry.h>
#include <opsmith/dispatch/selection.h>

#include <algorithm>
#include <map>
#include <shared_mutex>

namespace opsmith {
namespace {

class Registry {
 public:
  Registry() { add(detail::library()); }

  void add(const Library& library) {
    Entry entry{&library, {}};
    for (const Op* op : library.ops) {
      entry.overloads[op->name].push_back(op);
    }
    const std::unique_lock lock(mutex_);
    if (const Entry* known = find(library.name)) {
      if (known->library == &library) return;
      throw Error("another library with the namespace \"", library.name, "\" is already loaded");
    }
    entries_.push_back(std::move(entry));
  }

  std::vector<const Library*> libraries() const {
    const std::shared_lock lock(mutex_);
    std::vector<const Library*> all(entries_.size());
    std::ranges::transform(entries_, all.begin(), &Entry::library);
    return all;
  }

  std::vector<const Op*> overloads(std::string_view library, std::string_view name) const {
    const std::shared_lock lock(mutex_);
    const Entry* entry = find(library);
    if (entry == nullptr) return {};
    const auto found = entry->overloads.find(name);
    return found != entry->overloads.end() ? found->second : std::vector<const Op*>();
  }

 private:
  struct Entry {
    const Library* library;
    std::map<std::string_view, std::vector<const Op*>> overloads;
  };

  const Entry* find(std::string_view name) const {
    const auto found =
        std::ranges::find_if(entries_, [&](const Entry& e) { return e.library->name == name; });
    return found != entries_.end() ? &*found : nullptr;
  }

  mutable detail::BriefMutex<std::shared_mutex> mutex_;
  std::vector<Entry> entries_;
};

Registry& registry() { return detail::process_wide<Registry>(); }

}  // namespace

void detail::register_library(const Library& library) {
  if (library.abi_version != kAbiVersion) {
    throw Error("the library was built for ABI version ", library.abi_version,
                ", but this opsmith has version ", kAbiVersion, "; rebuild it");
  }
  if (library.string_size != sizeof(std::string)) {
    throw Error("the library was built for another ABI of the C++ standard library; rebuild it ",
                "with the flags from `opsmith config --cflags`");
  }
  registry().add(library);
}

std::vector<const Library*> libraries() { return registry().libraries(); }

std::vector<const Op*> detail::search_overloads(std::string_view name) {
  std::string_view library = detail::library().name;
  if (const size_t colons = name.find("::"); colons != std::string_view::npos) {
    library = name.substr(0, colons);
    name.remove_prefix(colons + 2);
  }
  const size_t dot = name.find('.');
  std::vector<const Op*> found = registry().overloads(library, name.substr(0, dot));
  if (dot != std::string_view::npos) {
    std::erase_if(found, [&](const Op* op) { return op->overload != name.substr(dot + 1); });
  }
  return found;
}

std::vector<const Op*> find_overloads(std::string_view name) {
  std::vector<const Op*> found = detail::search_overloads(name);
  if (!found.empty()) return found;
  detail::check_not_left_out(name);
  throw ValueError("no op is named \"", name, "\"");
}

const Op& find_op(std::string_view name) {
  const std::vector<const Op*> found = find_overloads(name);
  std::vector<std::string> names;
  for (const Op* op : found) {
    if (found.size() == 1 || *op->overload == '\0') return *op;
    names.push_back(qualified_name(*op));
  }
  throw ValueError("\"", name, "\" has several overloads; name one of ", detail::join(names));
}

}  // namespace opsmith
