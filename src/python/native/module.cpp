// The extension module opsmith._native.
#include <opsmith/kernels/cpu/simd/targets.h>

#include <cblas.h>
#include <hwy/targets.h>
#include <opsmith/core/cpu_allocator.h>
#include <opsmith/core/parallel.h>
#include <opsmith/core/plugin.h>
#include <opsmith/core/random.h>
#include <opsmith/dispatch/registry.h>

#include "bindings.h"
#include "build_options.h"
#include "convert.h"
#include "gil.h"

namespace opsmith::python {
namespace {

/// What this build's own plug-in is compiled with, whichever one is loaded.
void describe_cuda(nb::dict& info) {
  info["is_cuda_build"] = detail::has_cuda_plugin();
#if OPSMITH_HAS_CUDA_PLUGIN
  info["cuda_version"] = OPSMITH_CUDA_VERSION;
  info["cudnn_version"] = OPSMITH_CUDNN_VERSION;
  info["gpu_architectures"] = nb::list(nb::make_tuple(OPSMITH_GPU_ARCHITECTURES));
#else
  info["cuda_version"] = nb::none();
  info["cudnn_version"] = nb::none();
  info["gpu_architectures"] = nb::list();
#endif
}

nb::dict build_info() {
  // Highway gives better targets lower bits.
  const auto best = [](int64_t targets) { return targets & -targets; };
  nb::list compiled;
  for (int64_t targets = HWY_TARGETS; targets != 0; targets -= best(targets)) {
    compiled.append(hwy::TargetName(best(targets)));
  }
  nb::dict info;
  info["version"] = OPSMITH_VERSION;
  info["abi_version"] = kAbiVersion;
  info["compiler"] = OPSMITH_COMPILER;
#ifdef _GLIBCXX_USE_CXX11_ABI
  info["cxx11_abi"] = _GLIBCXX_USE_CXX11_ABI != 0;
#else
  info["cxx11_abi"] = nb::none();  // the flag is libstdc++'s
#endif
  describe_cuda(info);
  info["simd_targets"] = compiled;
  info["simd_target"] = hwy::TargetName(best(hwy::SupportedTargets() & HWY_TARGETS));
  info["blas"] = static_cast<const char*>(openblas_get_config());
  return info;
}

void check_is_int(const char* argument, nb::handle object) {
  if (kind_of(object) != Kind::Int) {
    throw TypeError(argument, " must be int, but is ", describe_type(object));
  }
}

void set_thread_count(nb::handle count) {
  check_is_int("set_num_threads: count", count);
  const int64_t value = to_int(count);
  if (value != static_cast<int>(value)) {
    throw ValueError("set_num_threads: count must fit in 32 bits, but is ", value);
  }
  set_num_threads(static_cast<int>(value));
}

void set_cache_bytes(nb::handle bytes) {
  check_is_int("set_cpu_cache_limit: bytes", bytes);
  const int64_t value = to_int(bytes);
  if (value < 0) {
    throw ValueError("set_cpu_cache_limit: bytes must not be negative, but is ", value);
  }
  set_cpu_cache_limit(static_cast<size_t>(value));
}

void seed_generator(nb::handle seed) {
  check_is_int("manual_seed: seed", seed);
  const uint64_t low_bits = PyLong_AsUnsignedLongLongMask(seed.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  manual_seed(low_bits);
}

void bind_settings(nb::module_& module) {
  using namespace nb::literals;
  module.def("build_info", build_info, "What this binary was built with, and what it chose.");
  module.def("get_num_threads", get_num_threads, "How many threads an op may use.");
  module.def("set_num_threads", set_thread_count, "count"_a.none(),
             "Sets how many threads an op may use. PyTorch's own count stays as it is.");
  module.def("cpu_cache_limit", cpu_cache_limit, "The most bytes of freed memory that are kept.");
  module.def("set_cpu_cache_limit", set_cache_bytes, "bytes"_a.none(),
             "Sets the most bytes of freed memory that are kept for reuse, and frees the rest.");
  module.def("cpu_cached_bytes", cpu_cached_bytes, "The bytes of freed memory that are kept now.");
  module.def("manual_seed", seed_generator, "seed"_a.none(),
             "Restarts the random ops from the low 64 bits of `seed`.");
}

}  // namespace
}  // namespace opsmith::python

NB_MODULE(_native, module) {
  using namespace opsmith::python;
  nb::set_leak_warnings(false);  // the classes are kept for the life of the process
  watch_for_exit();
  bind_errors();
  bind_value_types(module);
  bind_tensor_object(module);
  bind_tensor_methods();
  bind_indexing();
  bind_import(module);
  bind_export();
  bind_function();
  bind_library(module);
  bind_autocast(module);
  bind_autograd(module);
  bind_observe(module);
  bind_cuda(module);
  bind_descriptions(module);
  bind_torch_calls(module);
  bind_torch_gradients(module);
  bind_settings(module);
}
