// The interface between the planning of formula calls and the kernels that are generated for them.
//
// There are hundreds of formulas, so each has few kernels: dtypes and strides are run-time values,
// and a loop too large for 32-bit indices is cut into pieces on the host. A thread works at a few
// "spots" of a loop at once. A spot is one element, or a quad of four neighbours.
#pragma once

#include <opsmith/infer/formula.h>
#include <opsmith/kernels/cuda/runtime/faults.h>
#include <opsmith/kernels/cuda/support/strided_loop.h>

namespace opsmith::cuda::formula {

using detail::FormulaCall;
using detail::Reduction;

inline constexpr int kMaxThreads = 256;
inline constexpr int kMaxScalars = 16;
inline constexpr int kMaxOutputs = 8;
inline constexpr int kQuad = 4;

/// What one load or store of an operand moves.
enum class Move : uint8_t {
  Nothing,  // it is a number from the host
  One,      // an element, which stands for all those of its spot
  Quad,
  Octet,  // the 16-bit elements of two neighbouring spots
};

struct Operand {
  char* data;
  uint64_t bits;  // of a number from the host, in the compute type
  DType dtype;
  uint8_t width;  // in bytes
  Move move;
};

/// Operand 0 is the output, here and in every loop. The inputs follow.
struct Operands {
  int count;
  Operand of[StridedLoop::kMaxOperands];
};

/// The bits of each scalar, in the type in which its program computes.
struct Scalars {
  uint64_t bits[kMaxScalars];
};

struct PointwiseSettings {
  Scalars scalars;
  FaultSink sink;
  bool pairs_spots =
      false;  // whether a thread's spots are pairs of neighbours, as Move::Octet needs
  /// For a program with several: each is laid out as operand 0, or is null if it is not wanted.
  char* outputs[kMaxOutputs] = {};
};

struct PointwiseLaunch {
  const Operands& operands;
  const StridedLoop& loop;
  const PointwiseSettings& settings;
};

/// Those of one formula and compute type. `quads` may be null.
struct PointwiseKernels {
  void (*singles)(const PointwiseLaunch&);
  void (*quads)(const PointwiseLaunch&);
};

/// What a reduction does with its totals.
struct Ending {
  Scalars scalars;
  double depth;    // how many values each total takes in
  uint32_t means;  // bit `i` is set if total `i` is to be divided by that
};

/// Where the blocks that share an output leave their totals, as [accumulator][output][part].
struct Partials {
  char* data;  // null if no output is shared
  int64_t accumulator_stride;
  int64_t output_stride;
};

struct ReductionSettings {
  Scalars scalars;
  FaultSink sink;
  Ending ending;
  Partials partials = {};
  /// An output has 2^lanes_log2 threads of a block, which lie 2^spacing_log2 apart.
  int lanes_log2 = 0;
  int spacing_log2 = 0;
  bool pairs_spots = false;
};

struct ReductionLaunch {
  const Operands& operands;
  const StridedLoop& kept;
  const StridedLoop& reduced;
  const ReductionSettings& settings;
  unsigned threads;
  unsigned tiles;  // blocks with different outputs
  unsigned parts;  // blocks with the same outputs
};

struct ReductionKernel {
  void (*start)(const ReductionLaunch&) = nullptr;
  int spots = 0;  // how many a thread takes in at once
};

/// Those of one formula and compute type. Only `singles` must be there.
struct ReductionKernels {
  ReductionKernel singles;
  ReductionKernel quads_along = {};   // a quad belongs to one output
  ReductionKernel quads_across = {};  // a quad belongs to four
  ReductionKernel second_stage = {};  // totals the partials; by default, the plain reduction does
};

OPSMITH_API void run_pointwise(const FormulaCall& call, const PointwiseKernels& kernels);
OPSMITH_API void run_reduction(const FormulaCall& call, const ReductionKernels& kernels);

/// The kernels are null for a formula that folds its one input as it is, or gives its one total.
OPSMITH_API void run_windows(const FormulaCall& call, const PointwiseKernels* of_elements,
                             const PointwiseKernels* of_totals);

/// For a formula such as `sum(self)`, whose one total takes its one input and is the result.
OPSMITH_API void run_plain_reduction(const FormulaCall& call);
ReductionKernels plain_reduction_kernels(Reduction reduction, DType compute);

}  // namespace opsmith::cuda::formula
