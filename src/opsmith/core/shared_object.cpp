#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <opsmith/core/error.h>
#include <opsmith/core/shared_object.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

/// Only its address matters.
extern "C" OPSMITH_API const char opsmith_core_v1 = 0;

namespace opsmith::detail {
namespace {

using ElfHeader = ElfW(Ehdr);

Dl_info find_core() {
  Dl_info core{};
  dladdr(reinterpret_cast<void*>(&find_core), &core);
  return core;
}

class File {
 public:
  // Opening a pipe would otherwise wait for a writer.
  explicit File(const std::string& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ >= 0) fstat(descriptor_, &status_);
  }
  ~File() {
    if (is_open()) close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  bool is_open() const { return descriptor_ >= 0; }
  bool is_regular() const { return S_ISREG(status_.st_mode); }

  void check_holds(uint64_t offset, uint64_t bytes) const {
    const auto size = static_cast<uint64_t>(status_.st_size);
    if (offset > size || bytes > size - offset) {
      throw Error("the file is truncated at ", size, " bytes");
    }
  }

  /// What lies past the end reads as zeros.
  template <class T>
  T read(uint64_t offset) const {
    T value{};
    return pread(descriptor_, &value, sizeof value, static_cast<off_t>(offset)) > 0 ? value : T{};
  }

 private:
  int descriptor_;
  struct stat status_ = {};
};

/// The dynamic loader would say that there is no such file.
void check_machine(const ElfHeader& header) {
  const auto* own = static_cast<const ElfHeader*>(find_core().dli_fbase);
  if (own == nullptr) return;
  if (header.e_ident[EI_CLASS] != own->e_ident[EI_CLASS] ||
      header.e_ident[EI_DATA] != own->e_ident[EI_DATA] || header.e_machine != own->e_machine) {
    throw Error("it was built for another kind of machine; rebuild it on this one");
  }
}

/// The dynamic loader maps segments without checking that the file holds them, and touching a
/// missing page raises SIGBUS. Files that are missing or not ELF at all are left for it to refuse.
void check_file(const std::string& path) {
  const File file(path);
  if (!file.is_open()) return;
  if (!file.is_regular()) throw Error("it is not a regular file");
  const auto header = file.read<ElfHeader>(0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return;
  file.check_holds(0, sizeof header);
  check_machine(header);

  using Segment = ElfW(Phdr);
  file.check_holds(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
  file.check_holds(header.e_phoff, header.e_phnum * sizeof(Segment));
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = file.read<Segment>(header.e_phoff + i * sizeof(Segment));
    file.check_holds(segment.p_offset, segment.p_filesz);
  }
}

void check_same_core(void* handle) {
  Dl_info theirs{};
  if (dladdr(dlsym(handle, "opsmith_core_v1"), &theirs) == 0) return;
  const Dl_info ours = find_core();
  if (theirs.dli_fbase == ours.dli_fbase) return;
  throw Error("it uses the copy of opsmith in ", theirs.dli_fname, ", but this program that in ",
              ours.dli_fname, "; link both to one shared libopsmith");
}

}  // namespace

SharedObject open_shared_object(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw ValueError("the path holds a null character");
  check_file(path);
  SharedObject object(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose);
  if (!object) {
    const std::string reason = dlerror();
    // The core's name ends in its ABI version.
    const bool lacks_its_core = reason.starts_with("libopsmith.so.");
    throw Error(reason, lacks_its_core ? "; it was built for another opsmith, so rebuild it" : "");
  }
  check_same_core(object.get());
  return object;
}

/// The loader reads $ORIGIN as the folder that this library was loaded from, even if that was named
/// by a relative path and the process has moved since. Sanitizers hide who is calling it, though.
std::string folder_of_core() {
  const char* name = find_core().dli_fname;
  const std::string_view path = name != nullptr ? name : "";
  return std::string(path.starts_with('/') ? path.substr(0, path.rfind('/')) : "$ORIGIN");
}

}  // namespace opsmith::detail
