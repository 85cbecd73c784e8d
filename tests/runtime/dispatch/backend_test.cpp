#include <opsmith/core/overlap.h>

#include <cstdlib>

#include "checks.h"

namespace opsmith {
namespace {

/// Host memory, so that the kernels of a pretend device can be written with CPU ops.
struct HostMemory : Allocator {
  void* allocate(size_t bytes, Device /*device*/) override {
    live_bytes += bytes;
    return std::malloc(bytes);
  }
  void deallocate(void* data, size_t bytes, Device /*device*/) noexcept override {
    live_bytes -= bytes;
    std::free(data);
  }

  size_t live_bytes = 0;
};

HostMemory memory;

Tensor on_host(const Tensor& tensor) {
  return from_blob(const_cast<void*>(tensor.data()), tensor.sizes(), tensor.dtype(),
                   {.strides = tensor.strides()});
}

void run_on_host(const KernelArguments& kernel) {
  std::vector<Value> arguments(kernel.arguments.begin(), kernel.arguments.end());
  for (Value& argument : arguments) {
    if (argument.kind() == Value::Kind::Tensor) argument = on_host(argument.as<Tensor>());
    if (argument.kind() == Value::Kind::Device) argument = kCpu;
  }
  const Tensor result = call(kernel.op, arguments)[0].as<Tensor>();
  if (!kernel.outputs.empty()) on_host(kernel.outputs[0]).copy_(result);
}

/// A back end that has only `copy_` and `exp`.
Device sparse_device() {
  static const Backend backend = [] {
    const Backend made = register_backend("sparse", memory);
    register_kernel(made, find_op("copy_"), run_on_host);
    register_kernel(made, find_op("exp"), run_on_host);
    return made;
  }();
  return backend;
}

/// A back end whose fallback serves every op, and notes what it gets.
class Fallback : public testing::Test {
 protected:
  void SetUp() override {
    register_fallback(device.backend(), [this](const KernelArguments& kernel) {
      served.push_back(detail::concat(kernel.op.name, "(", detail::join(kernel.arguments), ")"));
      run_on_host(kernel);
    });
  }

  static Device registered_device() {
    static const Backend backend = register_backend("toy", memory);
    return backend;
  }

  const Device device = registered_device();
  std::vector<std::string> served;
};

TEST(RegisteredBackend, RunsItsKernelsInItsOwnMemory) {
  {
    const Tensor result = exp(zeros({2}).to(sparse_device()));
    EXPECT_EQ(describe(result), "float32[2] on sparse:0");
    EXPECT_EQ(memory.live_bytes, 8U);
    EXPECT_EQ(values(result), (Numbers{1, 1}));
  }
  EXPECT_EQ(memory.live_bytes, 0U);
}

TEST(RegisteredBackend, NamesTheBackEndsThatHaveAMissingKernel) {
  const Tensor x = counting({2, 2}).to(sparse_device());
  // Other tests may have registered back ends, which come last.
  EXPECT_TRUE(message_of<Error>([&] {
                add(x, x);
              }).starts_with("add: add.Tensor has no kernel for sparse; it runs on cpu, meta"));
  EXPECT_TRUE(message_of<Error>([&] {
                mm(x, x);
              }).starts_with("mm: mm has no kernel for sparse; it runs on cpu, meta"));
}

TEST(RegisteredBackend, SharesTheChecksOfEveryOther) {
  const Tensor x = counting({2, 2}).to(sparse_device());
  EXPECT_ERROR(ValueError, mm(x, counting({2, 2})),
               "mm: mat2 must be on sparse:0 like self, but is on cpu");
  EXPECT_ERROR(ValueError, add(x, x.to(Device("sparse:1"))),
               "add: other must be on sparse:0 like self, but is on sparse:1");
}

TEST(RegisteredBackend, RefusesRegistrationsThatCannotWork) {
  EXPECT_ERROR(ValueError, register_backend("cpu", memory),
               "register_backend: the name \"cpu\" is taken");
  EXPECT_ERROR(ValueError, register_fallback(Backend::Cpu, run_on_host),
               "register_fallback: backend must come from register_backend, but is cpu");
  EXPECT_ERROR(
      ValueError, register_kernel(sparse_device().backend(), find_op("zeros"), run_on_host),
      "register_kernel: zeros is made of other ops, so it takes no kernel; register its parts");
}

TEST(TypedKernel, GetsItsOutputAndThenTheArguments) {
  static const Backend backend = register_backend("typed", memory);
  static constexpr auto kKernel = +[](const Tensor& out, const Tensor& self, int64_t diagonal) {
    on_host(out).copy_(add(on_host(self), diagonal));
  };
  register_kernel(backend, find_op("copy_"), run_on_host);
  register_typed_kernel(backend, find_op("tril"), kKernel);
  const Tensor x = counting({1, 2}).to(Device(backend));
  EXPECT_EQ(values(tril(x, 10)), (Numbers{11, 12}));
  EXPECT_EQ(backends_of(find_op("tril")).back(), backend);

  register_kernel(backend, find_op("tril"), run_on_host);
  EXPECT_EQ(values(tril(x, 10)), (Numbers{1, 2}));
}

TEST(TypedKernel, IsRefusedWhereItCannotWork) {
  static constexpr auto kKernel = +[](const Tensor& /*out*/) {};
  const Backend backend = sparse_device().backend();
  EXPECT_ERROR(TypeError, register_typed_kernel(backend, find_op("tril"), kKernel),
               "register_typed_kernel: the kernel's parameters are not those of "
               "tril(Tensor self, int diagonal=0) -> Tensor");
  EXPECT_ERROR(ValueError, register_typed_kernel(Backend::Cpu, find_op("tril"), kKernel),
               "register_typed_kernel: backend must come from register_backend, but is cpu");
  EXPECT_ERROR(ValueError, register_typed_kernel(backend, find_op("zeros"), kKernel),
               "register_typed_kernel: zeros is made of other ops, so it takes no kernel; "
               "register its parts");
}

TEST_F(Fallback, ServesFactoriesFormulasAndThePartsOfComposites) {
  const Tensor result = add(zeros({2}, DType::Int8, device), 3);
  EXPECT_EQ(served, (std::vector<std::string>{"full([2], 0.0, int8, toy:0)",
                                              "add(int8[2] on toy:0, 3, 1)"}));
  EXPECT_EQ(values(result), (Numbers{3, 3}));
}

TEST_F(Fallback, YieldsToAKernelWhichGetsAFreshOutput) {
  register_kernel(device.backend(), find_op("neg"), [](const KernelArguments& kernel) {
    EXPECT_FALSE(detail::may_overlap(kernel.outputs[0], kernel.arguments[0].as<Tensor>()));
    on_host(kernel.outputs[0]).copy_(full({}, 42));
  });
  EXPECT_EQ(values(neg_(counting({2}).to(device))), (Numbers{42, 42}));
}

TEST_F(Fallback, GetsRealCastsUnderAutocast) {
  const Tensor x = zeros({2}, DType::Float16, device);
  const Autocast region{DType::Float16};
  EXPECT_EQ(exp(x).dtype(), DType::Float32);
  EXPECT_EQ(served.back(), "exp(float32[2] on toy:0)");
  EXPECT_EQ(region.report().count(CastMethod::Copied), 1);
}

}  // namespace
}  // namespace opsmith
