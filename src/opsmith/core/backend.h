// The back ends that this process knows, and their memory. dispatch/kernels.h gives them kernels.
#pragma once

#include <opsmith/core/device.h>

#include <vector>

namespace opsmith {

/// A back end's memory. Any thread may call it.
class OPSMITH_API Allocator {
 public:
  virtual ~Allocator();

  /// Memory aligned for every dtype, or null if there is none left. `bytes` is never 0.
  virtual void* allocate(size_t bytes, Device device) = 0;
  virtual void deallocate(void* data, size_t bytes, Device device) noexcept = 0;
};

/// Adds a back end for the life of the process, which `allocator` must share. Its name then works
/// as a device. Throws if the name is taken or all kMaxBackends columns are.
OPSMITH_API Backend register_backend(std::string_view name, Allocator& allocator);

/// The back end of that name. Throws if there is none.
OPSMITH_API Backend find_backend(std::string_view name);

/// Every back end that can hold tensors.
OPSMITH_API std::vector<Backend> backends();

namespace detail {

/// The allocator of any back end but meta. Throws if the back end is not loaded.
OPSMITH_API Allocator& allocator_of(Backend backend);

/// Whether the back end's kernels take boxed arguments, as all those registered at run time do.
constexpr bool is_boxed(Backend backend) { return backend > Backend::Cuda; }

}  // namespace detail
}  // namespace opsmith
