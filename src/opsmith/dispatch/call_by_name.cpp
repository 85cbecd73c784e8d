#include <opsmith/dispatch/call.h>
#include <opsmith/dispatch/call_by_name.h>
#include <opsmith/dispatch/registry.h>
#include <opsmith/dispatch/selection.h>

#include <algorithm>

namespace opsmith {
namespace {

using Kind = Value::Kind;

std::optional<Value> convert_single(BaseType type, const Value& value) {
  const Kind kind = value.kind();
  const auto keep_if = [&](bool fits) { return fits ? std::optional(value) : std::nullopt; };
  switch (type) {
    case BaseType::Tensor:
      return keep_if(kind == Kind::Tensor);
    case BaseType::Scalar:
      return keep_if(value.is_number());
    case BaseType::Int:
      return keep_if(kind == Kind::Int);
    case BaseType::Float:
      if (kind == Kind::Int) return Value(value.as<double>());
      return keep_if(kind == Kind::Float);
    case BaseType::Bool:
      return keep_if(kind == Kind::Bool);
    case BaseType::String:
      return keep_if(kind == Kind::String);
    case BaseType::DType:
      return keep_if(kind == Kind::DType);
    case BaseType::Device:
      if (kind == Kind::String) return Value(Device(value.as<std::string_view>()));
      return keep_if(kind == Kind::Device);
    case BaseType::Dimname:
      if (kind == Kind::String) return Value(Dimname(value.as<std::string_view>()));
      return keep_if(kind == Kind::Dimname);
    case BaseType::MemoryFormat:
      break;
  }
  return keep_if(kind == Kind::MemoryFormat);
}

template <class T>
std::optional<Value> convert_list(const Parameter& parameter, const Value& value, Kind list_kind) {
  if (value.kind() == list_kind) return value;
  if (parameter.repeat == 0) return std::nullopt;
  const std::optional<Value> single = convert_single(parameter.type, value);
  if (!single) return std::nullopt;
  return Value(std::vector<T>(parameter.repeat, single->as<T>()));
}

/// `value` as the parameter's type, if it fits.
std::optional<Value> convert(const Parameter& parameter, const Value& value) {
  if (parameter.optional) {
    const bool undefined = value.kind() == Kind::Tensor && !value.as<Tensor>().defined();
    if (value.is_none() || undefined) return Value();
  }
  if (!parameter.is_list) return convert_single(parameter.type, value);
  switch (parameter.type) {
    case BaseType::Int:
      return convert_list<int64_t>(parameter, value, Kind::IntList);
    case BaseType::Float:
      return convert_list<double>(parameter, value, Kind::FloatList);
    case BaseType::Dimname:
      return convert_list<Dimname>(parameter, value, Kind::DimnameList);
    default:
      return convert_list<Tensor>(parameter, value, Kind::TensorList);
  }
}

/// Whether `convert` would leave the value as it is.
bool has_exact_type(const Parameter& parameter, const Value& value) {
  // By BaseType. A Scalar is any number, and only some types have lists.
  static constexpr Kind kSingle[] = {Kind::Tensor,  Kind::Float,       Kind::Int,   Kind::Float,
                                     Kind::Bool,    Kind::String,      Kind::DType, Kind::Device,
                                     Kind::Dimname, Kind::MemoryFormat};
  if (value.is_none()) return parameter.optional;
  if (parameter.type == BaseType::Scalar) return value.is_number();
  if (parameter.is_list) return parameter.type == BaseType::Int && value.kind() == Kind::IntList;
  return value.kind() == kSingle[static_cast<size_t>(parameter.type)];
}

/// Whether the op can read the caller's own values: nothing needs converting, and no layer is on
/// that might replace one.
bool can_run_as_given(const Op& op, List<Value> arguments) {
  if (detail::active_layers != 0 || arguments.size() != op.arguments.size()) return false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!has_exact_type(op.arguments[i], arguments[i])) return false;
    if ((detail::flags_of(arguments[i].tensors()) & detail::kLayerFlags) != 0) return false;
  }
  return true;
}

/// One overload's arguments, or why the given values do not fit it.
class Binding {
 public:
  Binding(const Op& op, List<Value> given, TensorList out) : op_(op), out_(out) {
    const size_t most = op.arguments.size();
    if (given.size() > most) {
      mismatch_ = detail::concat("expected at most ", most, " arguments, but got ", given.size());
    } else if (!out.empty() && (!op.has_out || out.size() != op.results.size())) {
      const size_t wanted = op.has_out ? op.results.size() : 0;
      mismatch_ = detail::concat("out must have ", wanted, " tensors, but has ", out.size());
    }
    arguments_.reserve(most);
    for (size_t i = 0; i < most && fits(); ++i) {
      bind(op.arguments[i], i < given.size() ? &given[i] : nullptr);
    }
  }

  bool fits() const { return mismatch_.empty(); }
  const std::string& mismatch() const { return mismatch_; }

  std::vector<Value> run(bool in_place) {
    std::vector<Value> results(op_.results.size());
    detail::Call call{.op = &op_, .arguments = arguments_.data(), .results = results.data()};
    const Tensor self = in_place ? arguments_[0].as<Tensor>() : Tensor();
    call.out = in_place ? TensorList(&self, 1) : out_;
    if (!call.out.empty()) call.form = in_place ? Form::InPlace : Form::Out;
    detail::run_layers(call);
    return results;
  }

 private:
  void bind(const Parameter& parameter, const Value* given) {
    if (given == nullptr && parameter.make_default != nullptr) {
      arguments_.push_back(parameter.make_default());
    } else if (given == nullptr) {
      mismatch_ = detail::concat(parameter.name, " is missing");
    } else if (std::optional<Value> converted = convert(parameter, *given)) {
      arguments_.push_back(std::move(*converted));
    } else {
      mismatch_ =
          detail::concat(parameter.name, " must be ", type_name(parameter), ", but is ", *given);
    }
  }

  const Op& op_;
  TensorList out_;
  std::vector<Value> arguments_;
  std::string mismatch_;
};

/// The ops whose in-place form `name` is, as "add_.Tensor" is that of "add.Tensor".
std::vector<const Op*> in_place_overloads(std::string_view name) {
  const size_t end = std::min(name.find('.'), name.size());
  if (end == 0 || name[end - 1] != '_') return {};
  std::vector<const Op*> found = detail::search_overloads(std::string(name).erase(end - 1, 1));
  std::erase_if(found, [](const Op* op) { return !op->has_in_place; });
  return found;
}

}  // namespace

std::vector<Value> call(const Op& op, List<Value> arguments, TensorList out) {
  if (out.empty() && can_run_as_given(op, arguments)) {
    std::vector<Value> results(op.results.size());
    op.boxed_adapter(
        {.op = &op, .arguments = const_cast<Value*>(arguments.data()), .results = results.data()});
    return results;
  }
  Binding binding(op, arguments, out);
  if (!binding.fits()) throw TypeError(op.name, ": ", binding.mismatch());
  return binding.run(false);
}

std::vector<Value> call(std::string_view name, List<Value> arguments, TensorList out) {
  std::vector<const Op*> overloads = in_place_overloads(name);
  const bool in_place = !overloads.empty();
  if (!in_place) overloads = find_overloads(name);
  if (in_place && !out.empty()) throw TypeError(std::string(name), ": an in-place op takes no out");

  std::string mismatches;
  for (const Op* op : overloads) {
    Binding binding(*op, arguments, out);
    if (binding.fits()) return binding.run(in_place);
    mismatches += detail::concat("\n  ", op->signature, ": ", binding.mismatch());
  }
  detail::check_not_left_out(name);  // the overload that fits may have been
  throw TypeError(std::string(name), ": the arguments (", detail::join(arguments),
                  ") fit no overload:", mismatches);
}

}  // namespace opsmith
