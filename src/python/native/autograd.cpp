// The gradients of tensors, and what _autograd.py and _scaler.py build on.
#include <nanobind/stl/vector.h>
#include <opsmith/autograd/grad_mode.h>
#include <opsmith/autograd/vjp.h>
#include <opsmith/training/grad_scaler.h>

#include "convert.h"
#include "gil.h"
#include "import_array.h"

namespace opsmith::python {
namespace {

using namespace nb::literals;

/// Undefined for None.
Tensor optional_tensor(const char* name, nb::handle value) {
  if (value.is_none()) return {};
  if (!fits({.type = BaseType::Tensor}, value)) {
    throw TypeError(name, " must be a tensor or None, but is ", describe_type(value));
  }
  return to_tensor(value);
}

nb::object set_requires_grad(nb::handle self, bool requires_grad) {
  if (!is_tensor(self)) throw TypeError("self must be a Tensor, but is ", describe_type(self));
  unwrap(self).requires_grad_(requires_grad);
  return nb::borrow(self);
}

Tensor grad_of(const Tensor& self) { return self.grad(); }

void set_grad(const Tensor& self, nb::handle value) {
  self.set_grad(optional_tensor("grad", value));
}

void backward(const Tensor& self, nb::handle gradient, bool retain_graph, bool create_graph) {
  if (create_graph) throw Error("backward: a gradient of a gradient is not supported");
  const Tensor given = optional_tensor("backward: gradient", gradient);
  const GilRelease gil(true);
  self.backward(given, retain_graph);
}

void start_vjp(Vjp* self, const nb::callable& function, const std::vector<Tensor>& primals) {
  const auto run = [&](TensorList inputs) {
    const std::vector given(inputs.begin(), inputs.end());
    return nb::cast<std::vector<Tensor>>(run_or_sleep([&] { return function(given); }));
  };
  new (self) Vjp(run, primals);
}

std::vector<Tensor> pull_back(const Vjp& self, const std::vector<Tensor>& gradients) {
  const GilRelease gil(true);
  return self.pull_back(gradients);
}

void bind_scaler(nb::module_& module) {
  nb::class_<GradScaler>(module, "GradScaler")
      .def("__init__",
           [](GradScaler* self, double scale, double growth, double backoff, int64_t interval) {
             new (self) GradScaler({scale, growth, backoff, interval});
           })
      .def("scale", &GradScaler::scale)
      .def("unscale",
           [](GradScaler& self, const std::vector<Tensor>& parameters) {
             const GilRelease gil(true);
             return self.unscale(parameters);
           })
      .def("update", &GradScaler::update)
      .def("state",
           [](const GradScaler& self) {
             return nb::make_tuple(self.state().scale, self.state().good_steps);
           })
      .def("set_state", [](GradScaler& self, double scale, int64_t good_steps) {
        self.set_state({scale, good_steps});
      });
}

}  // namespace

void bind_autograd(nb::module_& module) {
  define_property(
      "requires_grad", [](const Tensor& self) { return self.requires_grad(); },
      "Whether ops on it record their gradients.", nb::cpp_function(set_requires_grad));
  define_property(
      "is_leaf", [](const Tensor& self) { return self.is_leaf(); },
      "False for a result of tensors that require grad.");
  define_property("grad", grad_of, "The sum of a leaf's gradients so far. Set None to clear it.",
                  nb::cpp_function(set_grad, "self"_a, "value"_a.none()));
  define_method("requires_grad_", set_requires_grad, "requires_grad"_a = true,
                "Makes this a leaf, for which backward gathers a gradient. Returns the tensor.");
  define_method("backward", backward, "gradient"_a = nb::none(), "retain_graph"_a = false,
                "create_graph"_a = false, "Adds to the grad of each leaf that this came from.");
  module.def("is_grad_enabled", is_grad_enabled, "Whether this thread records gradients.");
  module.def("set_grad_enabled", set_grad_enabled);
  nb::class_<Vjp>(module, "Vjp").def("__init__", start_vjp).def("pull_back", pull_back);
  bind_scaler(module);
}

}  // namespace opsmith::python
