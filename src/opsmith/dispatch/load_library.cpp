// Opening a generated library at run time.
#include <dlfcn.h>
#include <opsmith/core/shared_object.h>
#include <opsmith/dispatch/registry.h>

namespace opsmith {

const Library& load_library(const std::string& path) try {
  constexpr const char* kEntryName = "opsmith_library_v1";
  // Without a slash, dlopen would search the system's folders instead.
  detail::SharedObject object =
      detail::open_shared_object(path.find('/') == std::string::npos ? "./" + path : path);
  const auto entry = reinterpret_cast<const Library* (*)()>(dlsym(object.get(), kEntryName));
  const Library* library = entry != nullptr ? entry() : nullptr;
  if (library == nullptr) {
    throw Error("it is not an op library for this version of opsmith: it has no ", kEntryName);
  }
  detail::register_library(*library);
  [[maybe_unused]] const void* kept = object.release();  // its ops are now known for good
  return *library;
} catch (Error& error) {
  // A null character would end the message.
  error.add_context(detail::concat("load_library: cannot load ", path.c_str()));
  throw;
}

}  // namespace opsmith
