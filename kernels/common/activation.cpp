#include <opsmith/core/error.h>
#include <opsmith/kernels/common/activation.h>

#include <string>

namespace opsmith::inline kernel_detail {

Activation parse_activation(std::string_view name) {
  // In the order of the enum.
  constexpr std::string_view kNames[] = {"none", "relu",    "gelu", "gelu_tanh",
                                         "silu", "sigmoid", "tanh"};
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (name == kNames[i]) return static_cast<Activation>(i);
  }
  std::string choices;
  for (const std::string_view choice : kNames) {
    choices += detail::concat(choices.empty() ? "'" : ", '", choice, "'");
  }
  throw ValueError("activation must be one of ", choices, ", but is '", name, "'");
}

}  // namespace opsmith::inline kernel_detail
