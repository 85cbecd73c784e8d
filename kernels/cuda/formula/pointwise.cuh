// The kernel of pointwise formulas.
#pragma once

#include <opsmith/kernels/cuda/formula/program.cuh>

namespace opsmith::cuda::formula {

template <int kOperands>
struct PointwiseArguments {
  Array<Operand, kOperands> operands;
  PointwiseSettings settings;
  SpotMap<kOperands> map;
};

/// A thread reads all of its elements before it writes any, so the output may be an input.
template <class Program, class Access>
__global__ void __launch_bounds__(kMaxThreads, 1)  // without the 1, ptxas may choose to spill
    pointwise_kernel(const __grid_constant__ PointwiseArguments<Program::kInputs + 1> arguments) {
  const auto& [operands, settings, map] = arguments;
  const Interleaving threads{static_cast<int32_t>(blockDim.x), settings.pairs_spots};
  const int32_t first = static_cast<int32_t>(blockIdx.x * blockDim.x) * Access::kSpots +
                        threads.first_of(static_cast<int>(threadIdx.x));
  if (first >= map.count()) return;

  const auto offsets = map.locate(threads.spots_from<Access::kSpots>(first, map.count()));
  const auto inputs = read_inputs<Access>(operands, offsets);
  const auto scalars = read_scalars<typename Access::Value, Program::kScalars>(settings.scalars);
  Array<typename Access::Values, Program::kOutputs> results;
  uint32_t faults = 0;
#pragma unroll
  for (int i = 0; i < Access::kSpots * Access::kWidth; ++i) {
    const auto outcome = evaluate<Program, Access>(inputs, i, scalars);
#pragma unroll
    for (int k = 0; k < Program::kOutputs; ++k) {
      results[k][i] = outcome.outputs[k];
    }
    faults |= outcome.faults;
  }
  if constexpr (Program::kOutputs == 1) {
    Access::store(operands[0], offsets[0], results[0]);
  } else {
#pragma unroll
    for (int k = 0; k < Program::kOutputs; ++k) {
      Operand output = operands[0];
      output.data = settings.outputs[k];
      if (output.data != nullptr) Access::store(output, offsets[0], results[k]);
    }
  }
  if (Program::kCanFail && faults != 0) report(settings.sink, faults);
}

template <int kOperands>
[[gnu::noinline]] void launch_pointwise(void (*kernel)(PointwiseArguments<kOperands>),
                                        const PointwiseLaunch& work, int spots, int width) {
  const PointwiseArguments<kOperands> arguments{
      first_operands<kOperands>(work.operands), work.settings, {work.loop, width}};
  const int32_t count = arguments.map.count();
  const int threads = std::min(ceil_div(count, spots * kWarpSize) * kWarpSize, kMaxThreads);
  launch(kernel, {blocks_for(count, int64_t{threads} * spots), static_cast<unsigned>(threads)},
         arguments);
}

template <class Program, class Access>
void start_pointwise(const PointwiseLaunch& work) {
  launch_pointwise(pointwise_kernel<Program, Access>, work, Access::kSpots, Access::kWidth);
}

/// Four 64-bit elements at a time already keep enough bytes in flight, so those get no quads.
template <class Program, class T>
constexpr PointwiseKernels pointwise_kernels() {
  PointwiseKernels kernels{start_pointwise<Program, Singles<T, 4>>, nullptr};
  if constexpr (sizeof(T) == 4 && Program::kInputs + Program::kOutputs - 1 <= kMostInputsInQuads) {
    kernels.quads = start_pointwise<Program, Quads<T, 2>>;
  }
  return kernels;
}

/// `Types` are those in which the formula can compute.
template <class Program, class... Types>
void pointwise(const FormulaCall& call) {
  static constexpr PointwiseKernels kKernels[] = {pointwise_kernels<Program, Types>()...};
  run_pointwise(call, for_compute_type<Types...>(call.compute, kKernels));
}

/// One of the two programs of a window formula.
template <class Program>
const PointwiseKernels* window_kernels(const FormulaCall& call) {
  static constexpr PointwiseKernels kKernels[] = {pointwise_kernels<Program, float>(),
                                                  pointwise_kernels<Program, double>()};
  return &for_compute_type<float, double>(call.compute, kKernels);
}

}  // namespace opsmith::cuda::formula
