// What opsmith.cuda is built on.
#include <nanobind/stl/pair.h>
#include <opsmith/core/cuda_settings.h>
#include <opsmith/dispatch/cuda_graph.h>

#include "gil.h"
#include "tensor_object.h"

namespace opsmith::python {
namespace {

nb::dict get_settings() {
  const cuda::Settings settings = cuda::settings();
  nb::dict named;
  named["allow_tf32"] = settings.allow_tf32;
  named["benchmark"] = settings.benchmark;
  named["deterministic"] = settings.deterministic;
  named["blocking"] = settings.blocking;
  named["libraries"] = settings.libraries;
  return named;
}

void set_settings(bool allow_tf32, bool benchmark, bool deterministic, bool blocking,
                  bool libraries) {
  cuda::set_settings({allow_tf32, benchmark, deterministic, blocking, libraries});
}

/// A stream as Python has it: its device and its handle.
using StreamPair = std::pair<Device, uintptr_t>;

cuda::Stream to_stream(StreamPair pair) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): libraries exchange handles as numbers
  return {pair.first, reinterpret_cast<void*>(pair.second)};
}

StreamPair to_pair(const cuda::Stream& stream) {
  return {stream.device(), reinterpret_cast<uintptr_t>(stream.handle())};
}

void synchronize_stream(StreamPair stream) {
  const GilRelease gil(true);
  to_stream(stream).synchronize();
}

void synchronize_device(Device device) {
  const GilRelease gil(true);
  cuda::synchronize(device);
}

void empty_cache() {
  const GilRelease gil(true);
  cuda::empty_cache();
}

void bind_streams(nb::module_& module) {
  module.def("side_stream", [](Device device) { return to_pair(cuda::Stream(device)); });
  module.def("foreign_stream", [](StreamPair stream) { return to_pair(to_stream(stream)); });
  module.def("current_stream", [](Device device) { return to_pair(cuda::current_stream(device)); });
  module.def("set_stream",
             [](StreamPair stream) { detail::cuda_runtime().set_stream(to_stream(stream)); });
  module.def("wait_stream", [](StreamPair waiting, StreamPair awaited) {
    to_stream(waiting).wait_stream(to_stream(awaited));
  });
  module.def("record_stream", [](const Tensor& tensor, StreamPair stream) {
    cuda::record_stream(tensor, to_stream(stream));
  });
  module.def("synchronize_stream", synchronize_stream);
  module.def("synchronize_device", synchronize_device);
}

}  // namespace

void bind_cuda(nb::module_& module) {
  using namespace nb::literals;
  module.def("cuda_settings", get_settings);
  module.def("set_cuda_settings", set_settings, nb::kw_only(), "allow_tf32"_a, "benchmark"_a,
             "deterministic"_a, "blocking"_a, "libraries"_a);
  module.def("device_count", [] { return cuda::device_count(); });
  module.def("current_device", cuda::current_device);
  module.def("set_device", cuda::set_device);
  module.def("memory_allocated", cuda::memory_allocated);
  module.def("memory_reserved", cuda::memory_reserved);
  module.def("empty_cache", empty_cache);
  bind_streams(module);
  nb::class_<cuda::Graph>(module, "Graph", nb::is_final())
      .def(nb::init<>())
      .def("capture", [](cuda::Graph& self,
                         const nb::callable& work) { self.capture([&] { run_or_sleep(work); }); })
      .def("replay", &cuda::Graph::replay);
}

}  // namespace opsmith::python
