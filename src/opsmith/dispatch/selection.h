// How a selective build refuses what it left out. docs/selective-builds.md is the manual.
#pragma once

#include <opsmith/dispatch/call.h>

namespace opsmith::detail {

struct Selection {
  const char* name;  // of its files
  DTypeSet dtypes;
  std::string_view left_out;  // each op as "name.overload", between spaces
};

/// Null in a whole build. Generated.
const Selection* selection();

[[noreturn, gnu::cold]] void throw_left_out(const char* op);
[[noreturn, gnu::cold]] void throw_left_out(DTypeSet dtypes);

/// Throws if `name`, as find_overloads reads it, stands for an op that was left out.
void check_not_left_out(std::string_view name);

/// Stands in for run_autograd where gradients were left out.
void refuse_gradients(Call& call);

void check_selected_dtype(DType dtype);

template <class T>
void check_selected_dtype(const T& argument) {
  if constexpr (std::same_as<T, Tensor>) {
    check_selected_dtype(argument.dtype());
  } else if constexpr (std::same_as<T, OptionalTensor> || std::same_as<T, std::optional<DType>>) {
    if (argument) check_selected_dtype(*argument);
  } else if constexpr (std::same_as<T, TensorList>) {
    for (const Tensor& tensor : argument) {
      check_selected_dtype(tensor.dtype());
    }
  }
}

template <class... Arguments>
void check_selected_dtypes(const Call& call, const Arguments&... arguments) {
  check_selected_dtype(call.out);
  (check_selected_dtype(arguments), ...);
}

}  // namespace opsmith::detail
