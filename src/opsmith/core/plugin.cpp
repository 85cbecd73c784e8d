#include <dlfcn.h>
#include <opsmith/core/error.h>
#include <opsmith/core/forks.h>
#include <opsmith/core/plugin.h>
#include <opsmith/core/shared_object.h>

#include <cstdlib>

#include "build_options.h"

namespace opsmith::detail {
namespace {

constexpr const char* kEntryName = "opsmith_backend_v1";
constexpr const char* kFileName = "libopsmith_cuda.so";

using Entry = void (*)();

const char* chosen_plugin() {
  const char* path = secure_getenv("OPSMITH_CUDA_PLUGIN");
  return path != nullptr && *path != '\0' ? path : nullptr;
}

Entry open_plugin() try {
  const std::string path =
      chosen_plugin() != nullptr ? chosen_plugin() : concat(folder_of_core(), "/", kFileName);
  const SharedObject linked(dlopen(kFileName, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD), dlclose);
  SharedObject plugin = open_shared_object(path);
  // A user's library brings the plug-in that it was linked to. Two would not share their streams.
  if (linked && linked != plugin) {
    throw Error("a library has loaded another ", kFileName, " than ", path);
  }
  const auto entry = reinterpret_cast<Entry>(dlsym(plugin.get(), kEntryName));
  if (entry == nullptr) throw Error(path, " has no ", kEntryName);
  [[maybe_unused]] const void* kept = plugin.release();
  return entry;
} catch (Error& error) {
  error.add_context("cannot load the cuda back end");
  throw;
}

}  // namespace

bool has_cuda_plugin() { return OPSMITH_HAS_CUDA_PLUGIN || chosen_plugin() != nullptr; }

void load_cuda_plugin() {
  static constinit LongMutex loading;
  static bool is_loaded = false;
  const std::lock_guard lock(loading);
  if (is_loaded) return;
  const Entry enter = open_plugin();
  enter();
  is_loaded = true;
}

}  // namespace opsmith::detail
