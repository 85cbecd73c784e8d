// The kernels of ops.yaml beside this file. Most double their input, and each is named for its
// fault.
#include <opsmith/core/make_tensor.h>
#include <opsmith/ops.h>
#include <planted/kernels.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>

namespace os = opsmith;
using os::Tensor;

namespace {

/// Calls `loop(results, values, count)`, with the data of `x` however it lies.
template <class Loop>
void on_raw_data(const Tensor& out, const Tensor& x, Loop loop) {
  if (out.dtype() == os::DType::Float64) {
    loop(out.mutable_data<double>(), x.data<double>(), x.numel());
  } else {
    loop(out.mutable_data<float>(), x.data<float>(), x.numel());
  }
}

constexpr auto kDouble = [](auto* results, const auto* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    results[i] = 2 * values[i];
  }
};

}  // namespace

os::TensorSpec planted::infer::same(const Tensor& x) { return {x.sizes(), x.dtype()}; }

os::TensorSpec planted::infer::swapped(const Tensor& x) {
  if (x.dim() != 2) throw os::ValueError("x must have 2 dimensions, but has ", x.dim());
  return {os::Dims{x.size(1), x.size(0)}, x.dtype()};
}

void planted::cpu::twice(const Tensor& out, const Tensor& x) {
  on_raw_data(out, os::contiguous(x), kDouble);
}

void planted::cpu::pick(const Tensor& out, const Tensor& table, const Tensor& rows, double scale) {
  os::mul_out(out, os::embedding(table, rows), scale);
}

void planted::cpu::ignores_strides(const Tensor& out, const Tensor& x) {
  on_raw_data(out, x, kDouble);
}

void planted::cpu::ignores_row_stride(const Tensor& out, const Tensor& x) {
  const bool has_packed_rows = x.dim() == 2 && x.stride(1) == 1;
  on_raw_data(out, has_packed_rows ? x : os::contiguous(x), kDouble);
}

void planted::cpu::writes_past_the_end(const Tensor& out, const Tensor& x) {
  on_raw_data(out, os::contiguous(x), [](auto* results, const auto* values, int64_t count) {
    kDouble(results, values, count);
    results[count] = 0;
  });
}

void planted::cpu::writes_before_the_start(const Tensor& x) { x.mutable_data<float>()[-1] = 0; }

void planted::cpu::reads_past_the_end(const Tensor& out, const Tensor& x) {
  on_raw_data(out, os::contiguous(x), [](auto* results, const auto* values, int64_t count) {
    kDouble(results, values, count);
    results[count - 1] += 0 * values[count];
  });
}

void planted::cpu::skips_an_element(const Tensor& out, const Tensor& x) {
  on_raw_data(out, os::contiguous(x), [](auto* results, const auto* values, int64_t count) {
    kDouble(results, values, count - 1);
  });
}

void planted::cpu::skips_when_large(const Tensor& out, const Tensor& x) {
  on_raw_data(out, os::contiguous(x), [](auto* results, const auto* values, int64_t count) {
    kDouble(results, values, std::min<int64_t>(count, UINT16_MAX));
  });
}

Tensor planted::any_backend::skips_in_its_own_result(const Tensor& x) {
  Tensor result = os::allocate({x.numel() + 1}, x.dtype(), x.device());
  os::slice(result, 0, 1).copy_(os::reshape(x, {x.numel()}));
  return result;
}

void planted::cpu::accumulates(const Tensor& out, const Tensor& x) { os::add_(out, x); }

void planted::cpu::wanders(const Tensor& out, const Tensor& x) {
  static int64_t calls = 0;
  os::add_out(out, x, ++calls);
}

void planted::cpu::changes_its_input(const Tensor& out, const Tensor& x) {
  out.copy_(os::mul_(x, 2));
}

Tensor planted::any_backend::differs_on_meta(const Tensor& x) {
  return x.device().is_meta() ? os::unsqueeze(os::neg(x), 0) : os::neg(x);
}

void planted::cpu::wrong_in_float32(const Tensor& out, const Tensor& x) {
  os::mul_out(out, x, x.dtype() == os::DType::Float32 ? 2.001 : 2);
}

void planted::cpu::unwritten_when_empty(const Tensor& out, const Tensor& x) {
  if (x.numel() != 0) out.copy_(os::sum(x));
}

void planted::cpu::needs_aligned_out(const Tensor& out, const Tensor& x) {
  on_raw_data(out, os::contiguous(x), [](auto* results, const auto* values, int64_t count) {
    // As an aligned vector store would.
    if (reinterpret_cast<uintptr_t>(results) % 16 != 0) std::raise(SIGSEGV);
    kDouble(results, values, count);
  });
}

void planted::cpu::crashes(const Tensor& /*out*/, const Tensor& /*x*/) { std::abort(); }

void planted::cpu::exits(const Tensor& /*out*/, const Tensor& /*x*/) { _exit(0); }

void planted::cpu::hangs(const Tensor& /*out*/, const Tensor& /*x*/) { pause(); }
