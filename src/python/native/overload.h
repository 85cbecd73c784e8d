// Matching a Python call to one overload of an op.
#pragma once

#include <opsmith/dispatch/op.h>

#include "bindings.h"

namespace opsmith::python {

/// A call's arguments as vectorcall passes them: the keywords' values follow the positional ones.
struct Arguments {
  PyObject* const* values;
  size_t positional;
  PyObject* keywords;  // a tuple of names, or null
};

/// The object given for each of an op's arguments.
struct Match {
  PyObject* objects[kMaxArguments];  // null where the default applies
  PyObject* out = nullptr;
  nb::object gathered;  // the list that `view(2, 3)` stands for
};

/// Why a call does not fit. It is put into words only if no overload fits.
struct Mismatch {
  enum class Reason : uint8_t { None, TooMany, UnknownKeyword, Repeated, Missing, Type, Out };

  Reason reason = Reason::None;
  uint32_t index = 0;  // of the op's argument
  PyObject* object = nullptr;
};

/// An Op as Python calls it.
class Overload {
 public:
  /// `form` is Plain or InPlace. In a method, the op's argument at index `receiver` comes first.
  Overload(const Op& op, Form form, std::optional<size_t> receiver = std::nullopt);

  const Op& op() const { return *op_; }
  Form form() const { return form_; }
  bool takes_out() const { return form_ == Form::Plain && op_->has_out; }

  /// The indices of the op's arguments, in the order in which Python passes them.
  List<uint8_t> order() const { return order_; }

  Mismatch match(const Arguments& arguments, Match& match) const;
  std::string explain(const Mismatch& mismatch, const Arguments& arguments) const;

 private:
  struct Keyword {
    nb::object name;  // interned
    uint8_t index;
  };

  void add_keyword(const char* name, size_t index);
  std::optional<uint8_t> find_keyword(PyObject* name) const;
  Mismatch match_positional(const Arguments& arguments, Match& match) const;
  Mismatch match_keywords(const Arguments& arguments, Match& match) const;
  bool fits_out(nb::handle out) const;

  const Op* op_;
  Form form_;
  std::vector<uint8_t> order_;
  std::vector<Keyword> keywords_;
  size_t positional_ = 0;
  bool gathers_ = false;  // the only positional argument, a receiver aside, is an int[]
};

}  // namespace opsmith::python
