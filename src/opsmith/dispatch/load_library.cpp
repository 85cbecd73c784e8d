// Opening a generated library at run time.
#include <dlfcn.h>
#include <link.h>
#include <opsmith/core/plugin.h>
#include <opsmith/dispatch/registry.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

namespace opsmith {
namespace {

constexpr const char* kEntryName = "opsmith_library_v1";

/// The dynamic loader maps segments without checking that the file holds them, and touching a
/// missing page raises SIGBUS. Files that are not ELF at all are left for it to refuse.
void check_not_truncated(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"));
  if (!file) throw Error(std::strerror(errno));

  ElfW(Ehdr) header;
  if (std::fread(&header, sizeof header, 1, file.get()) != 1) return;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return;
  std::vector<ElfW(Phdr)> segments(header.e_phnum);
  std::fseek(file.get(), static_cast<long>(header.e_phoff), SEEK_SET);
  segments.resize(std::fread(segments.data(), sizeof segments[0], segments.size(), file.get()));
  std::fseek(file.get(), 0, SEEK_END);
  const auto size = static_cast<uint64_t>(std::ftell(file.get()));
  for (const auto& segment : segments) {
    if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset) {
      throw Error("the file is truncated at ", size, " bytes");
    }
  }
}

}  // namespace

const Library& load_library(const std::string& path) try {
  check_not_truncated(path);
  // Without a slash, dlopen would search the system's folders instead.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  const auto close = [](void* handle) { dlclose(handle); };
  std::unique_ptr<void, decltype(close)> handle(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle) throw Error(dlerror());

  const auto entry = reinterpret_cast<const Library* (*)()>(dlsym(handle.get(), kEntryName));
  if (entry == nullptr) {
    throw Error("it is not an op library for this version of opsmith: it has no ", kEntryName);
  }
  detail::check_same_core(handle.get());
  const Library& library = *entry();
  detail::register_library(library);
  [[maybe_unused]] const void* kept = handle.release();  // its ops are now known for good
  return library;
} catch (Error& error) {
  error.add_context("load_library: cannot load " + path);
  throw;
}

}  // namespace opsmith
