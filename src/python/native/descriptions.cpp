// The JSON that a generated library carries about its ops; see codegen/description.py.
#include <dlfcn.h>
#include <nanobind/stl/string_view.h>
#include <opsmith/dispatch/registry.h>

#include "bindings.h"

extern "C" const char* const* opsmith_descriptions_v1_opsmith();

namespace opsmith::python {
namespace {

using Entry = const char* const* (*)();

/// Null for a library from a generator that wrote none.
Entry find_entry(const Library& library) {
  if (&library == &detail::library()) return opsmith_descriptions_v1_opsmith;
  Dl_info owner;
  if (dladdr(&library, &owner) == 0) return nullptr;
  void* handle = dlopen(owner.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* entry = dlsym(handle, detail::concat("opsmith_descriptions_v1_", library.name).c_str());
  dlclose(handle);  // load_library's own handle keeps it loaded
  return reinterpret_cast<Entry>(entry);
}

nb::list descriptions_of(std::string_view name) {
  for (const Library* library : libraries()) {
    const Entry entry = library->name == name ? find_entry(*library) : nullptr;
    if (entry == nullptr) continue;
    nb::list descriptions;
    for (const char* const* text = entry(); *text != nullptr; ++text) {
      descriptions.append(*text);
    }
    return descriptions;
  }
  throw Error("the library ", name, " does not describe its ops; rebuild it with this opsmith");
}

}  // namespace

void bind_descriptions(nb::module_& module) { module.def("descriptions", descriptions_of); }

}  // namespace opsmith::python
