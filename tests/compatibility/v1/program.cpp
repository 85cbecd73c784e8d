#include <first/ops.h>
#include <opsmith/opsmith.h>

#include <iostream>

namespace os = opsmith;

namespace {

void show(const char* label, const os::Tensor& tensor) {
  std::cout << label << ": " << os::dtype_name(tensor.dtype());
  for (const double value : tensor.to_vector<double>()) {
    std::cout << ' ' << value;
  }
  std::cout << '\n';
}

}  // namespace

int main() {
  os::set_num_threads(1);
  const os::Tensor x = os::tensor<float>({-2, 1, 4, 3});
  const os::Tensor matrix = os::view(x, {2, 2});

  show("operators", -(2 * x + x / 2 - 1));
  show("sum of columns", os::sum(matrix, {0}));
  show("sum of all", os::sum(matrix, {0, 1}));
  show("variance of rows", os::var(matrix, 1));
  show("by name", os::sum(matrix.rename({"N", "C"}), {"C"}));
  const auto [values, indices] = os::max(matrix, 1);
  show("indices", indices);
  const os::Tensor out = os::empty({4});
  os::add_out(out, x, x);
  os::mul_(out, values.size(0));
  show("out and in place", out);

  show("gate", first::gate(x, x));
  show("gate in another mode", first::gate(x, x, 0.5, "hard"));
  show("energy", first::energy(matrix, 1));
  show("spread", first::spread(os::view(x, {1, 4}), 2));
  show("first_row", first::first_row(matrix));
  show("count_up_", first::count_up_(out, 7));
  std::cout << "count_given: " << first::count_given(out, {x, x}, x) << '\n';
  {
    const os::Autocast region{os::DType::BFloat16};
    show("scores", std::get<0>(first::scores(matrix, matrix, 1.0)));
  }

  const os::Tensor leaf = os::clone(x).requires_grad_();
  os::sum(first::shift(first::snap(leaf, 2)) * x).backward();
  show("gradient", leaf.grad());

  first::register_ops();
  show("boxed", os::call("first::shift", {x, 2})[0].as<os::Tensor>());
  try {
    first::shift(x, 9);
  } catch (const os::ValueError& error) {
    std::cout << error.what() << '\n';
  }
}
