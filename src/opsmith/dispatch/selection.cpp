#include <opsmith/dispatch/selection.h>

namespace opsmith::detail {

void throw_left_out(const char* op) {
  throw Error(op, " was left out of this build of opsmith; add it to the selection ",
              selection()->name, ", and build again");
}

void throw_left_out(DTypeSet dtypes) { throw_left_out(to_string(dtypes).c_str()); }

void check_not_left_out(std::string_view name) {
  if (selection() == nullptr) return;
  if (name.starts_with("opsmith::")) name.remove_prefix(name.find("::") + 2);
  const size_t dot = std::min(name.find('.'), name.size());
  const std::string_view ending = dot == name.size() ? "." : " ";
  const auto is_left_out = [&](std::string_view stem) {
    const std::string key = concat(" ", stem, name.substr(dot), ending);
    return selection()->left_out.find(key) != std::string_view::npos;
  };
  const std::string_view stem = name.substr(0, dot);
  if (is_left_out(stem) || (stem.ends_with('_') && is_left_out(stem.substr(0, dot - 1)))) {
    throw_left_out(std::string(name).c_str());
  }
}

void refuse_gradients(Call& call) {
  if ((tensor_flags(call) & kRequiresGrad) == 0) return run_below_autograd(call);
  throw Error(called_name(call), ": gradients were left out of this build of opsmith; put ",
              "'gradients: true' in the selection ", selection()->name, ", and build again");
}

void check_selected_dtype(DType dtype) {
  if (!selection()->dtypes.contains(dtype)) throw_left_out(DTypeSet{dtype});
}

}  // namespace opsmith::detail
