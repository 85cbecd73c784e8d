#include "binder.h"

#include <opsmith/dispatch/call.h>

#include <algorithm>
#include <memory>

#include "convert.h"
#include "gil.h"
#include "import_array.h"

namespace opsmith::python {
namespace {

/// Values on the stack. Unlike an array it costs nothing for the places that a call leaves unused.
template <size_t kCapacity>
class ValueStack {
 public:
  ValueStack() {}  // NOLINT(modernize-use-equals-default): the union would delete it
  ~ValueStack() { std::destroy_n(values_, size_); }
  ValueStack(const ValueStack&) = delete;
  ValueStack& operator=(const ValueStack&) = delete;

  template <class Make>
  void push(const Make& make) {
    new (values_ + size_) Value(make());
    ++size_;
  }

  Value* data() { return values_; }
  List<Value> list() const { return {values_, size_}; }

 private:
  union {
    Value values_[kCapacity];
  };
  size_t size_ = 0;
};

/// A generous guess at the elements that a call touches, made before its shape rule has run.
double estimate_elements(List<Value> arguments) {
  double most = 0;
  const Tensor* previous = nullptr;
  for (const Value& argument : arguments) {
    if (argument.kind() == Value::Kind::Tensor) {
      const Tensor& tensor = argument.as<Tensor>();
      auto elements = static_cast<double>(tensor.numel());
      // Unlike sizes may broadcast or be multiplied as matrices.
      if (previous != nullptr && previous->sizes() != tensor.sizes()) {
        elements *= static_cast<double>(previous->numel());
      }
      most = std::max(most, elements);
      previous = &tensor;
    } else if (argument.kind() == Value::Kind::TensorList) {
      for (const Tensor& tensor : argument.tensors()) {
        most += static_cast<double>(tensor.numel());
      }
    } else if (argument.kind() == Value::Kind::IntList) {
      double elements = 1;  // the list may be the sizes of the result
      for (const int64_t size : argument.as<IntList>()) {
        elements *= static_cast<double>(size);
      }
      most = std::max(most, elements);
    }
  }
  return most;
}

/// Whether the call may wait for a device: it names both that and the CPU, or its result is a
/// number.
bool may_wait(const Op& op, List<Value> arguments) {
  bool has_cpu = !op.results.empty() && op.results[0].type != BaseType::Tensor;
  bool has_device = false;
  for (const Value& argument : arguments) {
    if (argument.kind() == Value::Kind::Tensor) {
      (argument.as<Tensor>().device().is_cpu() ? has_cpu : has_device) = true;
    } else if (argument.kind() == Value::Kind::Device) {
      (argument.as<Device>().is_cpu() ? has_cpu : has_device) = true;
    }
  }
  return has_cpu && has_device;
}

/// Runs `convert`, and names the op and the argument in its error.
template <class Convert>
Value convert_argument(const detail::Call& call, const char* name, const Convert& convert) {
  try {
    return convert();
  } catch (Error& error) {
    error.add_context(name);
    detail::rethrow_in(call, error);
  }
}

Value convert_out(const detail::Call& call, nb::handle out) {
  const size_t count = call.op->results.size();
  const Parameter parameter{.type = BaseType::Tensor, .is_list = count > 1};
  Value tensors = convert_argument(call, "out", [&] { return to_value(parameter, out); });
  if (tensors.tensors().size() != count) throw ValueError("out changed its length during the call");
  return tensors;
}

/// The opsmith.Tensor that the caller passed for `tensor`, if any.
nb::handle find_given(const Tensor& tensor, const Op& op, const Match& match) {
  const auto holds_it = [&](nb::handle object) {
    return object.is_valid() && is_tensor(object) && unwrap(object).is_same(tensor);
  };
  if (holds_it(match.out)) return match.out;
  if (match.out != nullptr && op.results.size() > 1) {
    for (const nb::handle object : nb::handle(match.out)) {
      if (holds_it(object)) return object;
    }
  }
  for (PyObject* object : List<PyObject*>(match.objects, op.arguments.size())) {
    if (holds_it(object)) return object;
  }
  return {};
}

nb::object take_result(const detail::Call& call, size_t index, const Match& match) {
  Value& result = call.results[index];
  if (result.kind() != Value::Kind::Tensor) return to_python(result);
  auto& tensor = const_cast<Tensor&>(result.as<Tensor>());  // moving it saves two atomic writes
  if (call.form != Form::Plain || call.op->results[index].aliased) {
    if (const nb::handle given = find_given(tensor, *call.op, match)) return nb::borrow(given);
  }
  return wrap(std::move(tensor));
}

nb::object take_results(const detail::Call& call, const Match& match) {
  const size_t count = call.op->results.size();
  if (count == 1) return take_result(call, 0, match);
  if (count == 0) return nb::none();
  nb::list results;
  for (size_t i = 0; i < count; ++i) {
    results.append(take_result(call, i, match));
  }
  return nb::tuple(results);
}

nb::object run(const Overload& overload, const Match& match) {
  const Op& op = overload.op();
  detail::Call call{.op = &op, .form = match.out != nullptr ? Form::Out : overload.form()};

  ValueStack<kMaxArguments> arguments;
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    const Parameter& parameter = op.arguments[i];
    const nb::handle object = match.objects[i];
    arguments.push([&] {
      if (!object.is_valid()) return parameter.make_default();
      if (is_tensor(object) && !parameter.is_list) return Value(unwrap(object));
      return convert_argument(call, parameter.name, [&] { return to_value(parameter, object); });
    });
  }
  ValueStack<kMaxResults> results;
  for (size_t i = 0; i < op.results.size(); ++i) {
    results.push([] { return Value(); });
  }
  Value out;  // a copy for the in-place form too, since the layers may replace the arguments
  if (call.form == Form::Out) out = convert_out(call, match.out);
  if (call.form == Form::InPlace) out = arguments.list().front();

  call.arguments = arguments.data();
  call.results = results.data();
  call.out = out.tensors();
  {
    const GilRelease gil(is_long_call(op, arguments.list()));
    detail::run_layers(call);
  }
  return take_results(call, match);
}

std::string describe_arguments(const Arguments& arguments) {
  std::vector<std::string> parts;
  PyObject* const* value = arguments.values;
  while (parts.size() < arguments.positional) {
    parts.push_back(describe_type(*value++));
  }
  if (arguments.keywords != nullptr) {
    for (const nb::handle name : nb::borrow<nb::tuple>(arguments.keywords)) {
      parts.push_back(detail::concat(to_text(name), "=", describe_type(*value++)));
    }
  }
  return detail::join(parts);
}

[[noreturn, gnu::noinline]] void throw_no_fit(const OverloadSet& set, const Arguments& arguments) {
  std::string reasons;
  std::string reason;
  for (const Overload& overload : set.overloads) {
    Match match;
    const Mismatch mismatch = overload.match(arguments, match);
    if (mismatch.reason == Mismatch::Reason::None) continue;  // an argument has changed since
    reason = overload.explain(mismatch, arguments);
    reasons += detail::concat("\n  ", overload.op().signature, "\n    ", reason);
  }
  if (set.overloads.size() == 1) {
    throw TypeError(set.name, ": ", reason, "\n  ", set.overloads[0].op().signature);
  }
  throw TypeError(set.name, ": the arguments (", describe_arguments(arguments),
                  ") fit no overload:", reasons);
}

}  // namespace

bool is_long_call(const Op& op, List<Value> arguments) {
  return estimate_elements(arguments) >= kLongOpElements || may_wait(op, arguments);
}

nb::object call_first_fit(const OverloadSet& set, const Arguments& arguments) {
  Match match;
  for (const Overload& overload : set.overloads) {
    if (overload.match(arguments, match).reason == Mismatch::Reason::None) {
      return run(overload, match);
    }
  }
  if (set.style == OverloadSet::Style::Operator) return nb::not_implemented();
  throw_no_fit(set, arguments);
}

}  // namespace opsmith::python
