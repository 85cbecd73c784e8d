// The SIMD primitives of each target as plain functions over arrays. The tests are then compiled
// once, and work out each reference value once for all targets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace opsmith::simd_test {

// Array sizes are multiples of this, which is two of the widest vectors.
inline constexpr size_t kBlock = 32;

// A unary primitive ignores y, and a mask comes out as 1 or 0.
template <class T>
using Kernel = void (*)(const T* x, const T* y, T* out, size_t size);

template <class T>
using Kernels = std::map<std::string, Kernel<T>>;

struct HalfKernels {
  void (*load)(const uint16_t* from, float* to, size_t size);
  void (*store)(const float* from, uint16_t* to, size_t size);
  void (*store_pairs)(const float* from, uint16_t* to, size_t size);
};

struct Target {
  std::string name;
  std::tuple<Kernels<float>, Kernels<double>, Kernels<int32_t>, Kernels<int64_t>> kernels;
  HalfKernels float16;
  HalfKernels bfloat16;

  template <class T>
  std::vector<T> run(const std::string& primitive, std::vector<T> x, std::vector<T> y = {}) const {
    const size_t size = x.size();
    x.resize((size + kBlock - 1) / kBlock * kBlock);
    y.resize(x.size());
    std::vector<T> out(x.size());
    std::get<Kernels<T>>(kernels).at(primitive)(x.data(), y.data(), out.data(), out.size());
    out.resize(size);
    return out;
  }
};

// Every target that was compiled and that this machine can run.
const std::vector<Target>& targets();

}  // namespace opsmith::simd_test
