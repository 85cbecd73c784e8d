#include <dlfcn.h>
#include <opsmith/core/error.h>
#include <opsmith/core/plugin.h>

#include <cstdlib>
#include <memory>
#include <mutex>

#include "build_options.h"

/// Only its address matters.
extern "C" OPSMITH_API const char opsmith_core_v1 = 0;

namespace opsmith::detail {
namespace {

constexpr const char* kEntryName = "opsmith_backend_v1";
constexpr const char* kFileName = "libopsmith_cuda.so";

const char* chosen_plugin() {
  const char* path = secure_getenv("OPSMITH_CUDA_PLUGIN");
  return path != nullptr && *path != '\0' ? path : nullptr;
}

/// The loader reads $ORIGIN as the folder that this library was loaded from, even if that was named
/// by a relative path and the process has moved since. Sanitizers hide who is calling it, though.
std::string plugin_beside_core() {
  Dl_info core{};
  dladdr(reinterpret_cast<void*>(&plugin_beside_core), &core);
  const std::string_view path = core.dli_fname != nullptr ? core.dli_fname : "";
  const std::string_view folder =
      path.starts_with('/') ? path.substr(0, path.rfind('/')) : "$ORIGIN";
  return concat(folder, "/", kFileName);
}

using Handle = std::unique_ptr<void, int (*)(void*)>;

Handle open_library(const char* path, int flags = 0) {
  return {dlopen(path, RTLD_NOW | RTLD_LOCAL | flags), dlclose};
}

}  // namespace

void check_same_core(void* handle) {
  Dl_info ours{};
  Dl_info theirs{};
  if (dladdr(dlsym(handle, "opsmith_core_v1"), &theirs) == 0) return;
  dladdr(reinterpret_cast<void*>(&plugin_beside_core), &ours);
  if (theirs.dli_fbase == ours.dli_fbase) return;
  throw Error("it uses the copy of opsmith in ", theirs.dli_fname, ", but this program that in ",
              ours.dli_fname, "; link both to one shared libopsmith");
}

bool has_cuda_plugin() { return OPSMITH_HAS_CUDA_PLUGIN || chosen_plugin() != nullptr; }

void load_cuda_plugin() {
  static std::mutex loading;
  static bool is_loaded = false;
  const std::lock_guard lock(loading);
  if (is_loaded) return;

  const std::string path = chosen_plugin() != nullptr ? chosen_plugin() : plugin_beside_core();
  const Handle linked = open_library(kFileName, RTLD_NOLOAD);
  Handle handle = open_library(path.c_str());
  if (!handle) throw Error("cannot load the cuda back end: ", static_cast<const char*>(dlerror()));
  // A user's library brings the plug-in that it was linked to. Two would not share their streams.
  if (linked && linked != handle) {
    throw Error("cannot load the cuda back end: a library has loaded another ", kFileName, " than ",
                path);
  }
  const auto enter = reinterpret_cast<void (*)()>(dlsym(handle.get(), kEntryName));
  if (enter == nullptr)
    throw Error("cannot load the cuda back end: ", path, " has no ", kEntryName);
  try {
    check_same_core(handle.get());
  } catch (Error& error) {
    error.add_context("cannot load the cuda back end");
    throw;
  }
  [[maybe_unused]] const void* kept = handle.release();
  enter();
  is_loaded = true;
}

}  // namespace opsmith::detail
