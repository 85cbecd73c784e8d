#include "call_plan.h"

namespace opsmith::fuzz {
namespace {

using Kind = Value::Kind;

bool takes(const Op& op, BaseType type) {
  return std::ranges::count(op.arguments, type, &Parameter::type) != 0;
}

template <class Draw>
auto several(size_t count, const Draw& draw) {
  std::vector<decltype(draw())> items(count);
  std::ranges::generate(items, draw);
  return items;
}

Value stray_value(Choices& choices) {
  return choices.among<Value>({{},
                               true,
                               1,
                               0.5,
                               "",
                               DType::Int8,
                               kMeta,
                               Dimname(),
                               MemoryFormat::ChannelsLast,
                               Tensor(),
                               IntList(),
                               FloatList{1.0},
                               DimnameList(),
                               TensorList()});
}

}  // namespace

std::string to_string(const CallPlan& plan) {
  std::vector<std::string> items;
  for (const ArgumentPlan& argument : plan.arguments) {
    const std::string tensors = detail::join(argument.tensors);
    const std::string single = tensors.empty() ? to_string(argument.value) : tensors;
    items.push_back(argument.is_tensor_list ? detail::concat("[", tensors, "]") : single);
  }
  if (!plan.out.empty()) items.push_back("out=" + detail::join(plan.out));
  return detail::concat(plan.name.empty() ? qualified_name(*plan.op) : '"' + plan.name + '"', "(",
                        detail::join(items), ")",
                        plan.autocast ? " under autocast to " + to_string(*plan.autocast) : "");
}

Planner::Planner(const Op& op, Choices& choices)
    : op_(op),
      choices_(choices),
      wildness_(choices.among<size_t>({0, 0, 40, 12})),
      has_gradients_(choices.one_in(3)) {
  few_sizes_ = several(choices.among<size_t>({1, 2, 3, 3, 4}), [&] {
    // Around the widths of vectors and of tiles.
    if (choices.one_in(6)) return choices.among<int64_t>({9, 15, 16, 17, 24, 32, 33, 64, 67, 130});
    return choices.among<int64_t>({1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8});
  });
  const bool is_deep = choices.one_in(24);
  const auto rank = is_deep ? choices.among<size_t>({7, 15, 16, 16})
                            : choices.among<size_t>({0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5});
  shape_ = several(rank, [&] { return is_deep ? choices.among<int64_t>({1, 1, 2}) : draw_size(); });
  if (!choices.one_in(3)) dtype_ = draw_dtype();
  has_names_ = takes(op, BaseType::Dimname) || choices.one_in(16);
}

DType Planner::draw_dtype() {
  while (true) {
    const auto dtype = static_cast<DType>(choices_.below(kNumDTypes));
    if (op_.dtypes.contains(dtype) || choices_.one_in(16)) return dtype;
  }
}

int64_t Planner::draw_size() {
  if (!is_wild()) return choices_.among(few_sizes_);
  return choices_.one_in(3) ? choices_.huge_size() : 0;
}

int64_t Planner::draw_int() {
  if (is_wild()) return choices_.extreme_int();
  if (choices_.one_in(5)) return draw_size();
  return choices_.among<int64_t>({0, 0, 0, 1, 1, 1, 1, 2, 2, 3, -1, -2});
}

double Planner::draw_float() {
  if (is_wild()) return choices_.extreme_float();
  return choices_.among<double>({0, 1e-5, 0.25, 0.5, 0.5, 1, 1, 1.5, 2, 2, 3, -1});
}

TensorPlan Planner::draw_tensor() {
  TensorPlan plan{.sizes = shape_, .dtype = choices_.one_in(10) ? draw_dtype() : dtype_};
  if (choices_.one_in(8)) {
    plan.sizes = several(choices_.below(5), [&] { return draw_size(); });
  } else if (!shape_.empty() && choices_.one_in(8)) {
    choices_.among(plan.sizes) = choices_.one_in(2) ? 1 : draw_size();
  }
  if (choices_.one_in(2)) plan.layout = static_cast<Layout>(choices_.between(1, 6));
  plan.filling = static_cast<Filling>(choices_.below(wildness_ == 0 ? 5 : 7));
  plan.seed = choices_.bits();
  plan.has_wild_strides = choices_.one_in(12);
  plan.is_misaligned = choices_.one_in(16);
  plan.is_read_only = choices_.one_in(16);
  plan.is_named = has_names_ && !choices_.one_in(8);
  plan.is_undefined = is_wild() && choices_.one_in(6);
  plan.is_always_meta = is_wild() && choices_.one_in(4);
  plan.is_alias = choices_.one_in(10);
  plan.requires_grad = has_gradients_ && !choices_.one_in(4);
  return plan;
}

std::vector<int64_t> Planner::draw_ints(const Parameter& parameter) {
  if (parameter.repeat == 0 && choices_.one_in(3)) return shape_;
  size_t count = parameter.repeat;
  if (count == 0 || choices_.one_in(8)) {
    count = choices_.among<size_t>({0, 1, 1, 1, 2, 2, 3, 4, shape_.size(), is_wild() ? 40U : 2U});
  }
  if (choices_.one_in(3)) return std::vector<int64_t>(count, draw_int());
  int64_t dim = 0;
  if (choices_.one_in(6)) return several(count, [&] { return dim++; });
  return several(count, [&] { return draw_int(); });
}

Value Planner::draw_value(const Parameter& parameter) {
  const bool is_list = parameter.is_list && (parameter.repeat == 0 || !choices_.one_in(4));
  const auto draw_name = [&] { return name_of_dim(choices_.below(shape_.size() + 1)); };
  switch (parameter.type) {
    case BaseType::Int:
      return is_list ? Value(draw_ints(parameter)) : Value(draw_int());
    case BaseType::Float:
      if (is_list) return several(choices_.below(4), [&] { return draw_float(); });
      return choices_.one_in(8) ? Value(draw_int()) : Value(draw_float());
    case BaseType::Scalar:
      return choices_.among<Value>({draw_int(), draw_int(), draw_float(), choices_.one_in(2)});
    case BaseType::Bool:
      return choices_.one_in(2);
    case BaseType::String:
      return "?";  // the error will list the choices
    case BaseType::DType:
      return draw_dtype();
    case BaseType::Dimname:
      return is_list ? Value(several(choices_.below(3), draw_name)) : Value(draw_name());
    case BaseType::MemoryFormat:
      return choices_.among({MemoryFormat::Contiguous, MemoryFormat::ChannelsLast});
    default:
      return choices_.among<Value>({kCpu, kCpu, "cpu", kMeta});
  }
}

ArgumentPlan Planner::draw_argument(const Parameter& parameter) {
  if (is_wild() && choices_.one_in(8)) return {stray_value(choices_)};
  if (parameter.make_default != nullptr && choices_.one_in(4)) return {parameter.make_default()};
  if (parameter.optional && choices_.one_in(4)) return {};
  if (parameter.type != BaseType::Tensor) return {draw_value(parameter)};
  const size_t count = parameter.is_list ? choices_.among<size_t>({0, 1, 2, 2, 2, 3, 4, 9}) : 1;
  return {{}, several(count, [&] { return draw_tensor(); }), parameter.is_list};
}

CallPlan Planner::draw_call() {
  CallPlan plan{.op = &op_, .arguments = {}};
  for (const Parameter& parameter : op_.arguments) {
    plan.arguments.push_back(draw_argument(parameter));
  }
  if (choices_.one_in(4)) plan.name = choices_.one_in(2) ? op_.name : qualified_name(op_);
  if (choices_.one_in(8)) plan.autocast = choices_.among({DType::Float16, DType::BFloat16});
  return plan;
}

/// Sizes that were equal stay so, and the call has a good chance of still fitting.
void Planner::replace_size(CallPlan& plan, int64_t replacement) {
  std::vector<int64_t> present = {few_sizes_[0]};
  for (const ArgumentPlan& argument : plan.arguments) {
    for (const TensorPlan& tensor : argument.tensors) {
      std::ranges::remove_copy(tensor.sizes, std::back_inserter(present), 0);
    }
  }
  const int64_t old = choices_.among(present);
  // Several huge sizes in one tensor would mostly overflow its count of elements.
  const bool only_first = choices_.one_in(2);
  const auto replace_in = [&](std::vector<int64_t>& sizes) {
    const auto first = std::ranges::find(sizes, old);
    if (first != sizes.end())
      std::replace(first, only_first ? first + 1 : sizes.end(), old, replacement);
  };
  for (ArgumentPlan& argument : plan.arguments) {
    for (TensorPlan& tensor : argument.tensors) {
      replace_in(tensor.sizes);
    }
    if (argument.value.kind() != Kind::IntList || choices_.one_in(2)) continue;
    auto items = argument.value.as<std::vector<int64_t>>();
    replace_in(items);
    argument.value = items;
  }
}

void Planner::spoil(CallPlan& plan) {
  if (plan.arguments.empty()) return;
  ArgumentPlan& argument = choices_.among(plan.arguments);
  const Kind kind = choices_.one_in(3) ? Kind::None : argument.value.kind();
  if (kind == Kind::Int) {
    argument.value = choices_.extreme_int();
  } else if (kind == Kind::Float) {
    argument.value = choices_.extreme_float();
  } else if (kind == Kind::FloatList) {
    argument.value =
        several(argument.value.as<FloatList>().size(), [&] { return choices_.extreme_float(); });
  } else if (kind == Kind::IntList && !argument.value.as<IntList>().empty()) {
    // A huge padding, say, gives a small result only beside a huge stride.
    const int64_t extreme = choices_.one_in(2) ? INT32_MAX : choices_.extreme_int();
    for (ArgumentPlan& other : plan.arguments) {
      if (other.value.kind() != kind || (&other != &argument && choices_.one_in(2))) continue;
      auto items = other.value.as<std::vector<int64_t>>();
      if (!items.empty()) items.back() = choices_.one_in(4) ? extreme / 2 : extreme;
      other.value = items;
    }
  } else if (!argument.tensors.empty() && choices_.one_in(3)) {
    choices_.among(argument.tensors).filling = choices_.among({Filling::Extremes, Filling::Noise});
  } else {
    // Only an empty tensor brings a huge size to the kernels.
    if (!choices_.one_in(4)) replace_size(plan, 0);
    if (!choices_.one_in(4)) replace_size(plan, choices_.huge_size());
  }
}

}  // namespace opsmith::fuzz
