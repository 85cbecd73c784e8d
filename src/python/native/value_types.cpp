#include "value_types.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <opsmith/core/device.h>
#include <opsmith/core/dims.h>
#include <opsmith/core/dtype.h>

namespace opsmith::python {
namespace {

/// Makes the members print as they are written, as in `opsmith.float32`.
template <class Enum>
nb::handle with_public_names(nb::enum_<Enum>& type) {
  const auto text = [](nb::handle self) { return nb::str("opsmith.{}").format(self.attr("name")); };
  return type.def("__repr__", text).def("__str__", text).inc_ref();
}

nb::handle bind_dtype(nb::module_& module) {
  nb::enum_<DType> type(module, "DType", "The type of a tensor's elements.");
  for (int index = 0; index < kNumDTypes; ++index) {
    const auto dtype = static_cast<DType>(index);
    type.value(dtype_name(dtype), dtype);
  }
  type.def_prop_ro("itemsize", [](DType dtype) { return element_size(dtype); });
  type.def_prop_ro("is_floating_point", [](DType dtype) { return is_floating(dtype); });
  return with_public_names(type);
}

nb::handle bind_memory_format(nb::module_& module) {
  nb::enum_<MemoryFormat> type(module, "MemoryFormat", "An order of dimensions in memory.");
  type.value("contiguous_format", MemoryFormat::Contiguous);
  type.value("channels_last", MemoryFormat::ChannelsLast);
  return with_public_names(type);
}

nb::handle bind_device(nb::module_& module) {
  using namespace nb::literals;
  const auto text = [](Device device) { return to_string(device); };
  return nb::class_<Device>(module, "Device", "Where a tensor lives. It equals its own text.",
                            nb::is_final())
      .def(nb::init<std::string_view>(), "text"_a)
      .def_prop_ro("type", [](Device self) { return to_string(self.backend()); })
      .def_prop_ro("index", &Device::index)
      .def("__str__", text)
      .def("__repr__", [](Device self) { return detail::concat("opsmith.Device('", self, "')"); })
      .def("__hash__", [](nb::handle self) { return nb::hash(nb::str(self)); })
      .def(
          "__eq__", [](Device self, Device other) { return self == other; }, nb::is_operator())
      .def(
          "__eq__", [](Device self, std::string_view other) { return to_string(self) == other; },
          nb::is_operator())
      .def("__reduce__",
           [](nb::handle self) {
             return nb::make_tuple(self.type(), nb::make_tuple(nb::str(self)));
           })
      .inc_ref();
}

}  // namespace

nb::handle dtype_class;
nb::handle device_class;
nb::handle memory_format_class;

void bind_value_types(nb::module_& module) {
  dtype_class = bind_dtype(module);
  memory_format_class = bind_memory_format(module);
  device_class = bind_device(module);
  for (const nb::handle type : {dtype_class, memory_format_class, device_class}) {
    type.attr("__module__") = "opsmith";  // as messages and pickles name them
  }
}

}  // namespace opsmith::python
