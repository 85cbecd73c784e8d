// The op of fused.yaml, as a typical PyTorch C++ extension.
#include <torch/extension.h>

#include <cmath>

torch::Tensor swiglu(const torch::Tensor& gate, const torch::Tensor& up) {
  TORCH_CHECK(gate.sizes() == up.sizes(), "gate and up must have the same sizes");
  const torch::Tensor dense_gate = gate.contiguous();
  const torch::Tensor dense_up = up.contiguous();
  torch::Tensor result = torch::empty_like(dense_gate);
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, gate.scalar_type(), "swiglu", [&] {
    const scalar_t* gates = dense_gate.const_data_ptr<scalar_t>();
    const scalar_t* ups = dense_up.const_data_ptr<scalar_t>();
    scalar_t* results = result.mutable_data_ptr<scalar_t>();
    for (int64_t i = 0; i < result.numel(); ++i) {
      results[i] = gates[i] / (1 + std::exp(-gates[i])) * ups[i];
    }
  });
  return result;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("swiglu", &swiglu); }
