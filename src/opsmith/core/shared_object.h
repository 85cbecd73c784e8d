// Opening a shared library that is built on opsmith: an op library, or a back end.
#pragma once

#include <memory>
#include <string>

namespace opsmith::detail {

/// What dlopen gave. Releasing it keeps the library loaded for good.
using SharedObject = std::unique_ptr<void, int (*)(void*)>;

/// Throws the reason if the file is no whole library for this machine, or if it uses another copy
/// of the core. Two would not share regions, threads or registered ops.
SharedObject open_shared_object(const std::string& path);

/// The folder of the core's own library, as dlopen reads it.
std::string folder_of_core();

}  // namespace opsmith::detail
