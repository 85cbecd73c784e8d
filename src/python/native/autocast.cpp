// Autocast regions and their reports. _autocast.py makes them a context manager.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <opsmith/autocast/autocast.h>

#include "bindings.h"

namespace opsmith::python {
namespace {

using namespace nb::literals;

std::string representation(const CastRecord& cast) {
  return detail::concat("<", cast.count, " x ", qualified_name(*cast.op), "(", cast.argument,
                        "): ", cast.from, " to ", cast.to, ", ", cast.how, ">");
}

template <CastMethod kMethod>
int64_t count_of(const CastReport& report) {
  return report.count(kMethod);
}

void bind_report(nb::module_& module) {
  nb::class_<CastRecord>(module, "CastRecord", "The like casts of one argument of one op.")
      .def_prop_ro("op", [](const CastRecord& cast) { return qualified_name(*cast.op); })
      .def_ro("argument", &CastRecord::argument)
      .def_ro("source", &CastRecord::from)
      .def_ro("target", &CastRecord::to)
      .def_prop_ro("how", [](const CastRecord& cast) { return to_string(cast.how); })
      .def_ro("count", &CastRecord::count)
      .def_ro("bytes", &CastRecord::bytes)
      .def("__repr__", representation);

  nb::class_<CastReport>(module, "CastReport", "The casts that a region made. Prints as a table.")
      .def_ro("casts", &CastReport::casts)
      .def_prop_ro("copied", count_of<CastMethod::Copied>)
      .def_prop_ro("cached", count_of<CastMethod::Cached>)
      .def_prop_ro("folded", count_of<CastMethod::Folded>)
      .def("__repr__", [](const CastReport& report) { return to_string(report); });
}

void set_policy(Autocast& region, std::string_view op, std::string_view policy) {
  region.set_policy(op, parse_policy(policy));
}

}  // namespace

void bind_autocast(nb::module_& module) {
  bind_report(module);
  nb::class_<Autocast>(module, "AutocastRegion",
                       "An autocast region of the thread that entered it.")
      .def("set_policy", set_policy, "op"_a, "policy"_a,
           "Gives an op another policy, here and in inner regions.")
      .def("report", &Autocast::report, "The casts made so far, here and in inner regions.")
      .def("_end", &Autocast::end);
  module.def("begin_region", [](DType low, bool enabled) { return new Autocast(low, enabled); });
  module.def("autocast_dtype", autocast_dtype,
             "The low type of this thread's region, or None where autocast is off.");
  module.def("is_autocast_enabled", is_autocast_enabled, "Whether autocast is on in this thread.");
}

}  // namespace opsmith::python
