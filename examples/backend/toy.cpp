// A back end for a pretend accelerator, "toy". It uses only opsmith's public headers.
#include <opsmith/opsmith.h>

#include <cstdlib>

namespace os = opsmith;

namespace {

/// A real back end calls its driver here. The toy's memory is the host's.
class ToyMemory final : public os::Allocator {
 public:
  void* allocate(size_t bytes, os::Device device) override {
    check_device(device);
    return std::malloc(bytes);
  }

  void deallocate(void* data, size_t /*bytes*/, os::Device /*device*/) noexcept override {
    std::free(data);
  }

  void check_device(os::Device device) override {
    if (device.index() != 0) throw os::ValueError("there is one toy, so ", device, " is none");
  }
};

/// The same memory as a CPU tensor. It stands for the driver's transfers, so only `copy` uses it.
os::Tensor mapped(const os::Tensor& tensor) {
  return os::from_blob(const_cast<void*>(tensor.data()), tensor.sizes(), tensor.dtype(),
                       {.strides = tensor.strides()});
}

/// The way in and out of the device. One of the two tensors may be on the CPU.
void copy(const os::KernelArguments& call) {
  mapped(call.arguments[0].as<os::Tensor>()).copy_(mapped(call.arguments[1].as<os::Tensor>()));
}

os::Value on_cpu(const os::Value& value) {
  if (value.kind() == os::Value::Kind::Device) return os::kCpu;
  if (value.kind() == os::Value::Kind::Tensor) return value.as<os::Tensor>().to(os::kCpu);
  if (value.kind() != os::Value::Kind::TensorList) return value;
  std::vector<os::Tensor> copies;
  for (const os::Tensor& tensor : value.tensors()) {
    copies.push_back(tensor.to(os::kCpu));
  }
  return copies;
}

/// The fallback: runs any op on copies on the CPU, and brings back all that it wrote.
void run_on_cpu(const os::KernelArguments& call) {
  std::vector<os::Value> arguments;
  for (const os::Value& argument : call.arguments) {
    arguments.push_back(on_cpu(argument));
  }
  const std::vector<os::Value> results = os::call(call.op, arguments);
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    call.outputs[i].copy_(results[i].as<os::Tensor>());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!call.op.arguments[i].mutated) continue;
    for (size_t k = 0; k < arguments[i].tensors().size(); ++k) {
      call.arguments[i].tensors()[k].copy_(arguments[i].tensors()[k]);
    }
  }
}

/// The toy's one computation. The sizes are checked and `out` is allocated, but strides vary.
void mm(const os::KernelArguments& call) {
  const os::Tensor& left = call.arguments[0].as<os::Tensor>();
  const os::Tensor& right = call.arguments[1].as<os::Tensor>();
  const os::Tensor& out = call.outputs[0];
  if (out.dtype() != os::DType::Float32) return run_on_cpu(call);

  const float* a = left.data<float>();
  const float* b = right.data<float>();
  float* c = out.mutable_data<float>();
  for (int64_t i = 0; i < out.size(0); ++i) {
    for (int64_t j = 0; j < out.size(1); ++j) {
      double sum = 0;
      for (int64_t k = 0; k < left.size(1); ++k) {
        sum += double{a[i * left.stride(0) + k * left.stride(1)]} *
               b[k * right.stride(0) + j * right.stride(1)];
      }
      c[i * out.stride(0) + j * out.stride(1)] = static_cast<float>(sum);
    }
  }
}

void register_toy() {
  static auto& memory = *new ToyMemory;  // tensors may outlive statics
  const os::Backend toy = os::register_backend("toy", memory);
  os::register_kernel(toy, os::find_op("copy_"), copy);
  os::register_kernel(toy, os::find_op("mm"), mm);
  os::register_fallback(toy, run_on_cpu);
}

}  // namespace

/// Gives null, or why the back end could not be registered. No exception may reach a C caller.
extern "C" const char* toy_register() {
  static std::string error;
  try {
    register_toy();
    return nullptr;
  } catch (const std::exception& exception) {
    error = exception.what();
    return error.c_str();
  }
}
