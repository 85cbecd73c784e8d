// The libraries that this process knows, and their ops by name.
#pragma once

#include <opsmith/dispatch/op.h>

namespace opsmith {

/// Opens a library that `opsmith build` made, and registers it. It stays loaded for good.
OPSMITH_API const Library& load_library(const std::string& path);

/// The built-in library, and then the others in the order in which they came.
OPSMITH_API std::vector<const Library*> libraries();

/// The overloads that a name stands for, in schema order. The name is "add", "add.Tensor" or
/// "demo::swiglu", and "add." is the overload without a name. Throws if there are none.
OPSMITH_API std::vector<const Op*> find_overloads(std::string_view name);

/// The one op of that name. Among overloads, a bare name means the one that has no name of its own.
OPSMITH_API const Op& find_op(std::string_view name);

namespace detail {

/// Makes a library's ops known by name; typed calls work without it. A generated library's
/// `register_ops()` calls this, and doing so twice is harmless. Throws, and changes nothing, if the
/// library was built for another ABI or another one has its namespace.
OPSMITH_API void register_library(const Library& library);

/// The built-in ops. Generated.
OPSMITH_API const Library& library();

/// The overloads of find_overloads, or none.
std::vector<const Op*> search_overloads(std::string_view name);

}  // namespace detail
}  // namespace opsmith
