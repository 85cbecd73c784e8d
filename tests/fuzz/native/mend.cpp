#include "mend.h"

#include <cctype>
#include <charconv>

namespace opsmith::fuzz {
namespace {

using Kind = Value::Kind;
using Words = std::vector<std::string_view>;

constexpr size_t kNowhere = std::string_view::npos;
constexpr int64_t kLongestList = 40;

Words words_in(std::string_view text) {
  Words words;
  for (size_t start = 0, end = 0; end <= text.size(); ++end) {
    if (end < text.size() && (std::isalnum(text[end]) != 0 || text[end] == '_')) continue;
    if (end > start) words.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

std::vector<int64_t> numbers_in(std::string_view text) {
  std::vector<int64_t> numbers;
  for (const std::string_view word : words_in(text)) {
    int64_t number = 0;
    if (std::from_chars(word.begin(), word.end(), number).ec == std::errc()) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

/// What an error asks of one argument: the text between its name and "but".
struct Demand {
  explicit Demand(std::string_view after_name) {
    if (after_name.starts_with('[')) {
      const std::vector<int64_t> inside = numbers_in(after_name.substr(0, after_name.find(']')));
      if (!inside.empty()) item = inside[0];
      after_name.remove_prefix(after_name.find(']') + 1);
    }
    text = after_name.substr(0, after_name.find(", but"));
    numbers = numbers_in(text);
    if (const size_t open = text.find('['); open != kNowhere) {
      list.emplace();
      for (const std::string_view word : words_in(text.substr(open, text.find(']', open) - open))) {
        const std::vector<int64_t> number = numbers_in(word);
        list->push_back(number.empty() ? 3 : number[0]);  // a letter stands for any size
      }
    }
    for (const std::string_view word : words_in(text)) {
      for (int index = 0; index < kNumDTypes; ++index) {
        if (word == dtype_name(static_cast<DType>(index)))
          dtypes.push_back(static_cast<DType>(index));
      }
    }
  }

  bool says(std::string_view phrase) const { return text.find(phrase) != kNowhere; }

  std::string_view text;
  std::optional<size_t> item;  // of a list of tensors
  std::vector<int64_t> numbers;
  std::optional<std::vector<int64_t>> list;
  std::vector<DType> dtypes;
};

void resize(std::vector<int64_t>& sizes, int64_t rank, Planner& planner) {
  while (std::ssize(sizes) < std::min<int64_t>(rank, kMaxRank)) {
    sizes.push_back(planner.draw_size());
  }
  sizes.resize(std::min<size_t>(sizes.size(), rank));
}

void mend_tensor(TensorPlan& tensor, const Demand& demand, Planner& planner) {
  Choices& choices = planner.choices();
  std::vector<int64_t>& sizes = tensor.sizes;
  const bool has_numbers = !demand.numbers.empty();
  if (!demand.dtypes.empty()) {
    tensor.dtype = choices.among(demand.dtypes);
  } else if (has_numbers && demand.says("-d") && !demand.list) {
    resize(sizes, choices.among(demand.numbers), planner);
  } else if (demand.list && (demand.says("have sizes [") || choices.one_in(2))) {
    sizes = *demand.list;
  } else if (has_numbers && !sizes.empty() && !choices.one_in(4)) {
    const size_t dim =
        demand.says("channels") && sizes.size() > 1 ? 1 : choices.below(sizes.size());
    sizes[dim] = choices.one_in(2) ? demand.numbers[0] : choices.among(demand.numbers);
  } else if (demand.says("one element")) {
    sizes.clear();
  } else {
    // What was mended before stays.
    const TensorPlan fresh = planner.draw_tensor();
    if (choices.one_in(4)) {
      tensor = fresh;
    } else if (sizes.empty() || choices.one_in(3)) {
      resize(sizes, choices.between(0, 4), planner);
    } else {
      choices.among(sizes) = planner.draw_size();
    }
  }
}

Value mended_ints(std::vector<int64_t> items, const Demand& demand, Planner& planner) {
  Choices& choices = planner.choices();
  if (demand.list && choices.one_in(2)) return *demand.list;
  const int64_t number = demand.numbers.empty() ? 1 : choices.among(demand.numbers);
  if (demand.says(" value") || items.empty()) {
    items.resize(std::min(number, kLongestList), choices.between(1, 2));
  } else if (demand.says("at least")) {
    for (int64_t& item : items) {
      item = std::max(item, number);
    }
  } else {
    choices.among(items) = choices.one_in(2) ? number : planner.draw_int();
  }
  return items;
}

void mend_argument(ArgumentPlan& argument, const Parameter& parameter, const Demand& demand,
                   Planner& planner) {
  Choices& choices = planner.choices();
  const Kind kind = argument.value.kind();
  const Words words = words_in(demand.text);
  std::vector<TensorPlan>& tensors = argument.tensors;
  if (argument.is_tensor_list && !demand.item && demand.says("hold") && !demand.numbers.empty()) {
    tensors.resize(std::min(demand.numbers[0], kLongestList), planner.draw_tensor());
  } else if (!tensors.empty() && !demand.says("None")) {
    const size_t item = demand.item.value_or(choices.below(tensors.size()));
    mend_tensor(tensors[item % tensors.size()], demand, planner);
  } else if (kind == Kind::String && parameter.type == BaseType::String && !words.empty()) {
    argument.value = choices.among(words);
  } else if (kind == Kind::IntList && !choices.one_in(4)) {
    argument.value = mended_ints(argument.value.as<std::vector<int64_t>>(), demand, planner);
  } else if (kind == Kind::Int && !demand.numbers.empty() && choices.one_in(2)) {
    argument.value = choices.among(demand.numbers);
  } else {
    argument = planner.draw_argument(parameter);
  }
}

/// The error without the names of the ops that it came through.
std::string_view without_context(std::string_view error) {
  while (error.find(": ") != kNowhere && error.find(": ") < error.find(' ')) {
    error.remove_prefix(error.find(": ") + 2);
  }
  return error;
}

}  // namespace

void mend(CallPlan& plan, std::string_view error, Planner& planner) {
  const List<Parameter> parameters = plan.op->arguments;
  if (parameters.empty()) return;
  Choices& choices = planner.choices();
  error = without_context(error);
  // The first that is named is mostly at fault. An inner op may name none of this one's.
  size_t index = choices.below(parameters.size());
  std::string_view after_name = error;
  for (const std::string_view word : words_in(error)) {
    const auto* named = std::ranges::find(parameters, word, &Parameter::name);
    if (named == parameters.end() || choices.one_in(8)) continue;
    index = named - parameters.begin();
    after_name = {word.end(), error.end()};
    break;
  }
  mend_argument(plan.arguments[index], parameters[index], Demand(after_name), planner);
}

}  // namespace opsmith::fuzz
