#include "overload.h"

#include "convert.h"
#include "errors.h"

namespace opsmith::python {
namespace {

using Reason = Mismatch::Reason;

constexpr uint8_t kOutIndex = kMaxArguments;
constexpr Parameter kOneOut{.type = BaseType::Tensor};
constexpr Parameter kSeveralOuts{.type = BaseType::Tensor, .is_list = true};

}  // namespace

Overload::Overload(const Op& op, Form form, std::optional<size_t> receiver)
    : op_(&op), form_(form) {
  if (receiver) order_.push_back(static_cast<uint8_t>(*receiver));
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    if (i != receiver) order_.push_back(static_cast<uint8_t>(i));
    if (!op.arguments[i].keyword_only) ++positional_;
    add_keyword(op.arguments[i].name, i);
  }
  if (form == Form::Plain) add_keyword("out", kOutIndex);
  // PyTorch's name for `self`. It comes last, so that an argument of that name wins.
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    if (std::string_view(op.arguments[i].name) == "self") add_keyword("input", i);
  }
  if (positional_ == (receiver ? 2 : 1)) {
    const Parameter& last = op.arguments[order_[positional_ - 1]];
    gathers_ = last.type == BaseType::Int && last.is_list && last.repeat == 0;
  }
}

void Overload::add_keyword(const char* name, size_t index) {
  keywords_.push_back({checked(PyUnicode_InternFromString(name)), static_cast<uint8_t>(index)});
}

std::optional<uint8_t> Overload::find_keyword(PyObject* name) const {
  // Names in source code are interned, so only those built at run time get past the first loop.
  for (const Keyword& keyword : keywords_) {
    if (keyword.name.is(name)) return keyword.index;
  }
  for (const Keyword& keyword : keywords_) {
    if (PyUnicode_Compare(keyword.name.ptr(), name) == 0) return keyword.index;
  }
  return std::nullopt;
}

inline Mismatch Overload::match_positional(const Arguments& arguments, Match& match) const {
  for (size_t i = 0; i < order_.size(); ++i) {
    match.objects[order_[i]] = i < arguments.positional ? arguments.values[i] : nullptr;
  }
  const size_t last = positional_ - 1;
  if (gathers_ && arguments.positional > last && kind_of(arguments.values[last]) == Kind::Int) {
    nb::list sizes;
    for (size_t i = last; i < arguments.positional; ++i) {
      sizes.append(nb::handle(arguments.values[i]));
    }
    match.gathered = std::move(sizes);
    match.objects[order_[last]] = match.gathered.ptr();
    for (const uint8_t index : order().drop_first(positional_)) {
      match.objects[index] = nullptr;
    }
    return {};
  }
  return {arguments.positional > positional_ ? Reason::TooMany : Reason::None};
}

Mismatch Overload::match_keywords(const Arguments& arguments, Match& match) const {
  PyObject* const* value = arguments.values + arguments.positional;
  for (const nb::handle name : nb::borrow<nb::tuple>(arguments.keywords)) {
    const std::optional<uint8_t> index = find_keyword(name.ptr());
    if (!index) return {Reason::UnknownKeyword, 0, name.ptr()};
    if (*index == kOutIndex) {
      if (*value != Py_None) match.out = *value;
    } else if (match.objects[*index] != nullptr) {
      return {Reason::Repeated, *index};
    } else {
      match.objects[*index] = *value;
    }
    ++value;
  }
  if (match.out != nullptr && !fits_out(match.out)) return {Reason::Out, 0, match.out};
  return {};
}

bool Overload::fits_out(nb::handle out) const {
  if (!takes_out()) return false;
  const size_t count = op_->results.size();
  if (count == 1) return fits(kOneOut, out);
  return fits(kSeveralOuts, out) && nb::len(out) == count;
}

Mismatch Overload::match(const Arguments& arguments, Match& match) const {
  match.out = nullptr;
  Mismatch mismatch = match_positional(arguments, match);
  if (mismatch.reason == Reason::None && arguments.keywords != nullptr) {
    mismatch = match_keywords(arguments, match);
  }
  if (mismatch.reason != Reason::None) return mismatch;

  for (uint32_t i = 0; i < op_->arguments.size(); ++i) {
    const Parameter& parameter = op_->arguments[i];
    PyObject* object = match.objects[i];
    if (object == nullptr) {
      if (parameter.make_default == nullptr) return {Reason::Missing, i};
    } else if (!fits(parameter, object)) {
      return {Reason::Type, i, object};
    }
  }
  return {};
}

std::string Overload::explain(const Mismatch& mismatch, const Arguments& arguments) const {
  using detail::concat;
  const auto parameter = [&] { return op_->arguments[mismatch.index]; };
  switch (mismatch.reason) {
    case Reason::TooMany:
      return concat("expected at most ", positional_, " positional argument",
                    positional_ == 1 ? "" : "s", ", but got ", arguments.positional);
    case Reason::UnknownKeyword:
      return concat("there is no argument named ", to_text(mismatch.object));
    case Reason::Repeated:
      return concat(parameter().name, " is given twice");
    case Reason::Missing:
      return concat(parameter().name, " is missing");
    case Reason::Type:
      return concat(parameter().name, " must be ", type_name(parameter()), ", but is ",
                    describe_type(mismatch.object));
    case Reason::Out:
    case Reason::None:
      break;
  }
  if (!takes_out()) return "it has no out= form";
  const size_t count = op_->results.size();
  return concat("out must be ", count == 1 ? "Tensor" : concat("a tuple of ", count, " Tensors"),
                ", but is ", describe_type(mismatch.object));
}

}  // namespace opsmith::python
