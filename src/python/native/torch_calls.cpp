// The forward calls of opsmith.torch: for results, for their layouts alone, and for views.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/random_scope.h>
#include <opsmith/dispatch/call.h>

#include <algorithm>

#include "binder.h"
#include "convert.h"
#include "gil.h"
#include "torch_exchange.h"

namespace opsmith::python {
namespace {

constexpr uintptr_t kAlignment = 16;  // what compiled code asserts of an op's results

/// Whether the elements fill their span of memory, in any order of the dimensions.
bool fills_its_span(const Tensor& tensor) {
  if (has_negative_stride(tensor)) return false;
  if (tensor.is_contiguous()) return true;
  std::vector<std::pair<int64_t, int64_t>> steps;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.size(dim) != 1) steps.emplace_back(tensor.stride(dim), tensor.size(dim));
  }
  std::ranges::sort(steps);
  int64_t expected = 1;
  for (const auto& [stride, size] : steps) {
    if (stride != expected) return false;
    expected *= size;
  }
  return true;
}

/// The tensor as dense memory of its own, which a kernel's output is already. The layout that this
/// gives depends on the layout alone, so it is the same on meta.
Tensor as_new_result(Tensor tensor) {
  if (!fills_its_span(tensor)) return copy_of(tensor);
  const bool is_aligned = reinterpret_cast<uintptr_t>(tensor.impl().data) % kAlignment == 0;
  if (is_aligned && detail::is_sole_owner(tensor)) return tensor;
  return copy_of(tensor, tensor.is_contiguous() ? IntList() : tensor.strides());
}

/// A call that has run, with its arguments still alive.
class FinishedCall {
 public:
  FinishedCall(const Op& op, nb::handle objects, bool in_place, std::optional<DType> low,
               std::optional<uint64_t> seed)
      : op_(op) {
    values_.reserve(op.arguments.size() + op.results.size());
    append_from_torch(values_, op, op.arguments, objects);
    scope_.emplace(values_, low);
    const bool is_long = is_long_call(op, values_);
    values_.resize(op.arguments.size() + op.results.size());
    const Value out = in_place ? values_.front() : Value();
    detail::Call call{.op = &op,
                      .form = in_place ? Form::InPlace : Form::Plain,
                      .out = out.tensors(),
                      .arguments = values_.data(),
                      .results = values_.data() + op.arguments.size()};
    const GilRelease gil(is_long);
    const detail::RandomScope random(seed.value_or(0));
    detail::run_layers(call);
    // PyTorch would merge two such calls, and could not repeat one for a checkpoint.
    if (!seed && random.has_drawn()) {
      throw Error(op.name, ": the op draws random numbers in C++, where PyTorch cannot see it; ",
                  "draw them in a composite, and pass them to this op");
    }
  }

  List<Value> arguments() const { return {values_.data(), op_.arguments.size()}; }
  Value& result(size_t index) { return values_[op_.arguments.size() + index]; }

 private:
  const Op& op_;
  std::vector<Value> values_;
  std::optional<TorchScope> scope_;
};

/// The results other than changed arguments, with each tensor passed through `kExport`.
template <auto kExport>
nb::list new_results(const Op& op, nb::handle arguments, bool in_place, std::optional<DType> low,
                     std::optional<uint64_t> seed) {
  FinishedCall call(op, arguments, in_place, low, seed);
  nb::list results;
  for (size_t i = 0; i < op.results.size() && !in_place; ++i) {
    const Parameter& parameter = op.results[i];
    if (parameter.mutated) continue;
    if (parameter.type != BaseType::Tensor) {
      results.append(to_python(call.result(i)));
      continue;
    }
    // Each is moved out of the call, so that a tensor which nothing else holds has one handle.
    const auto take = [](const Tensor& tensor) {
      return kExport(as_new_result(std::move(const_cast<Tensor&>(tensor))));
    };
    if (!parameter.is_list) {
      results.append(take(call.result(i).as<Tensor>()));
      continue;
    }
    nb::list tensors;
    for (const Tensor& tensor : call.result(i).tensors()) {
      tensors.append(take(tensor));
    }
    results.append(tensors);
  }
  return results;
}

/// The place of its source among the arguments' tensors, and its sizes, strides and offset from
/// that. None if it is no view that PyTorch could hold.
nb::object describe_view(const Tensor& view, List<Value> arguments) {
  if (has_negative_stride(view)) return nb::none();
  size_t place = 0;
  for (const Value& argument : arguments) {
    for (const Tensor& source : argument.tensors()) {
      if (source.impl().storage == view.impl().storage) {
        const ptrdiff_t bytes =
            static_cast<char*>(view.impl().data) - static_cast<char*>(source.impl().data);
        return nb::make_tuple(place, to_tuple(view.sizes()), to_tuple(view.strides()),
                              bytes / static_cast<ptrdiff_t>(element_size(view.dtype())));
      }
      ++place;
    }
  }
  return nb::none();
}

/// For each result, what describe_view says of each of its tensors.
nb::list find_views(const Op& op, nb::handle arguments) {
  FinishedCall call(op, arguments, /*in_place=*/false, std::nullopt, std::nullopt);
  nb::list results;
  for (size_t i = 0; i < op.results.size(); ++i) {
    nb::list views;
    for (const Tensor& tensor : call.result(i).tensors()) {
      views.append(describe_view(tensor, call.arguments()));
    }
    results.append(views);
  }
  return results;
}

/// A tensor on meta with this layout.
Tensor stand_in(const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides,
                DType dtype) {
  if (sizes.size() != strides.size()) throw ValueError("each size needs a stride");
  int64_t span = 1;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    span += std::max<int64_t>(sizes[dim] - 1, 0) * strides[dim];
  }
  return make_view(allocate({span}, dtype, kMeta), sizes, strides);
}

}  // namespace

void bind_torch_calls(nb::module_& module) {
  using namespace nb::literals;
  module.def("use_torch", use_torch, "exchange_table"_a.none());
  module.def("torch_call", new_results<to_torch>, "op"_a, "arguments"_a, "in_place"_a,
             "low"_a.none(), "seed"_a.none());
  module.def("torch_infer", new_results<wrap>, "op"_a, "arguments"_a, "in_place"_a, "low"_a.none(),
             "seed"_a.none());
  module.def("torch_views", find_views);
  module.def("stand_in", stand_in);
}

}  // namespace opsmith::python
