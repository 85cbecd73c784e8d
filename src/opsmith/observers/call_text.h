// The words in which the shipped observers speak of a call.
#pragma once

#include <opsmith/dispatch/op.h>

namespace opsmith::detail {

/// What a call or a step of backward did with its op. A call with `out` counts as a plain one.
enum class Activity : uint8_t { Plain, InPlace, Backward };

inline Activity activity_of(Form form) {
  return form == Form::InPlace ? Activity::InPlace : Activity::Plain;
}

/// "add.Tensor", "add_.Tensor" or "add.Tensor backward".
std::string title_of(const Op& op, Activity activity);

/// As `describe`, with the names of dimensions: "float32[N: 2, 3] on meta".
std::string summarize(const Tensor& tensor);

/// A value without the elements of its tensors. Of a long list only the start is given.
std::string summarize(const Value& value);

/// The message of the exception being handled.
std::string current_error_message();

}  // namespace opsmith::detail
