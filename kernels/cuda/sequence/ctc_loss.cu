// The connectionist temporal classification loss, by the walks that the CPU's kernel describes.
// A block takes one walk of one sample, with its threads along the states.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/ctc_checks.h>
#include <opsmith/kernels/cuda/support/staging.h>

#include <opsmith/kernels/cuda/device/element.cuh>
#include <opsmith/kernels/cuda/device/launch.cuh>
#include <opsmith/kernels/cuda/device/report.cuh>

#include <cmath>
#include <limits>

namespace opsmith::cuda {
namespace {

constexpr int kThreads = 128;
constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// One with a bad length or label has no frames and no labels, so nothing is read for it.
struct Sample {
  int64_t frames = 0;
  int64_t start = 0;  // among the labels
  int64_t length = 0;
  bool is_bad = true;

  __device__ int64_t states() const { return 2 * length + 1; }
};

struct Lengths {
  const int64_t* of_inputs;
  const int64_t* of_targets;
  const int64_t* ends;  // the running sums of the last, or null if the targets are padded
  int64_t most;         // labels in a row of the targets
};

struct Sinks {
  FaultSink input_length;
  FaultSink target_length;
  FaultSink total_length;
  FaultSink label;
};

struct Problem {
  const void* log_probs;
  bool is_float64;
  int64_t frames;
  int64_t batch;
  int64_t classes;
  int64_t frame_stride;
  int64_t sample_stride;
  int64_t class_stride;
  const int64_t* labels;
  int64_t blank;
  Sample* samples;
  double* paths;  // for each walk and sample, `kept_frames` rows of its states
  int64_t kept_frames;
  int64_t all_states;

  __device__ int64_t class_of(const Sample& sample, int64_t state) const {
    return state % 2 == 0 ? blank : labels[sample.start + state / 2];
  }

  __device__ double log_prob(int64_t frame, int64_t index, int64_t label) const {
    const int64_t offset = frame * frame_stride + index * sample_stride + label * class_stride;
    return is_float64 ? static_cast<const double*>(log_probs)[offset]
                      : static_cast<const float*>(log_probs)[offset];
  }

  /// A walk from the end counts its steps and its states from the end too.
  __device__ double* row(const Sample& sample, int64_t index, bool from_end, int64_t step) const {
    const int64_t states_before = (from_end ? all_states : 0) + 2 * sample.start + index;
    return paths + states_before * kept_frames + step % kept_frames * sample.states();
  }
};

__device__ Sample checked_sample(const Problem& problem, const Lengths& lengths, const Sinks& sinks,
                                 int64_t index) {
  const int64_t frames = lengths.of_inputs[index];
  const int64_t length = lengths.of_targets[index];
  if (frames < 0 || frames > problem.frames) {
    report(sinks.input_length, frames, problem.frames);
    return {};
  }
  if (length < 0 || length > lengths.most) {
    report(sinks.target_length, length, lengths.most);
    return {};
  }
  int64_t start = index * lengths.most;
  if (lengths.ends != nullptr) {
    const int64_t total = lengths.ends[problem.batch - 1];
    const int64_t end = lengths.ends[index];
    if (total != lengths.most) report(sinks.total_length, total, lengths.most);
    // With the right total, it is another sample that has a bad length to report.
    if (total != lengths.most || end < length || end > total) return {};
    start = end - length;
  }
  for (int64_t i = start; i < start + length; ++i) {
    if (problem.labels[i] >= 0 && problem.labels[i] < problem.classes) continue;
    report(sinks.label, problem.labels[i], problem.classes);
    return {};
  }
  return {frames, start, length, false};
}

__global__ void __launch_bounds__(kThreads)
    check_kernel(const __grid_constant__ Problem problem, const __grid_constant__ Lengths lengths,
                 const __grid_constant__ Sinks sinks) {
  for (int64_t index = thread_in_grid(); index < problem.batch; index += threads_in_grid()) {
    problem.samples[index] = checked_sample(problem, lengths, sinks, index);
  }
}

/// The log-probability of arriving at `state`. Before the first frame `last` is null, and the one
/// empty path is at the first blank.
__device__ double arrivals(const double* last, int64_t state, bool may_skip) {
  if (last == nullptr) return state <= 1 ? 0 : kNever;
  const double stays = last[state];
  const double moves = state > 0 ? last[state - 1] : kNever;
  const double skips = may_skip ? last[state - 2] : kNever;
  const double most = std::fmax(std::fmax(stays, moves), skips);
  const double shift = most == kNever ? 0 : most;
  return std::log(std::exp(stays - shift) + std::exp(moves - shift) + std::exp(skips - shift)) +
         shift;
}

/// The second row of the grid, if there is one, walks from the end. `losses` may be null.
__global__ void __launch_bounds__(kThreads)
    walk_kernel(const __grid_constant__ Problem problem, double* losses) {
  const bool from_end = blockIdx.y == 1;
  for (int64_t index = blockIdx.x; index < problem.batch; index += gridDim.x) {
    const Sample sample = problem.samples[index];
    const int64_t states = sample.states();
    const auto class_of = [&](int64_t state) {
      return problem.class_of(sample, from_end ? states - 1 - state : state);
    };
    const double* last = nullptr;
    for (int64_t step = 0; step < sample.frames; ++step) {
      const int64_t frame = from_end ? sample.frames - 1 - step : step;
      double* const next = problem.row(sample, index, from_end, step);
      for (int64_t state = threadIdx.x; state < states; state += kThreads) {
        const int64_t label = class_of(state);
        const bool may_skip = state >= 2 && label != class_of(state - 2);
        next[state] = arrivals(last, state, may_skip) + problem.log_prob(frame, index, label);
      }
      last = next;
      __syncthreads();
    }
    if (losses != nullptr && threadIdx.x == 0) {
      losses[index] = sample.is_bad ? kNaN : 0 - arrivals(last, states - 1, false);
    }
  }
}

/// A thread takes one frame of one sample, so the states of a class add up in a fixed order.
template <class T>
__global__ void __launch_bounds__(kThreads)
    gradient_kernel(T* out, const __grid_constant__ Problem problem, const double* grads,
                    const double* losses) {
  for (int64_t i = thread_in_grid(); i < problem.frames * problem.batch; i += threads_in_grid()) {
    const int64_t frame = i / problem.batch;
    const int64_t index = i % problem.batch;
    const Sample sample = problem.samples[index];
    const double grad = grads[index];
    const double loss = losses[index];
    if (frame >= sample.frames || grad == 0) continue;
    T* const row = out + i * problem.classes;
    if (!std::isfinite(loss)) {
      for (int64_t label = 0; label < problem.classes; ++label) {
        row[label] = static_cast<T>(kNaN);
      }
      continue;
    }
    const double* const before = problem.row(sample, index, false, frame);
    const double* const after = problem.row(sample, index, true, sample.frames - 1 - frame);
    double blank_share = 0;
    for (int64_t state = 0; state < sample.states(); ++state) {
      if (before[state] == kNever) continue;
      // Both walks have counted this frame.
      const int64_t label = problem.class_of(sample, state);
      const double share = std::exp(before[state] - problem.log_prob(frame, index, label) +
                                    after[sample.states() - 1 - state] + loss);
      if (state % 2 == 0) {
        blank_share += share;
      } else {
        row[label] -= static_cast<T>(grad * share);
      }
    }
    row[problem.blank] -= static_cast<T>(grad * blank_share);
  }
}

/// Checks the samples, and owns the memory that the kernels share.
class Walks {
 public:
  Walks(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
        const Tensor& target_lengths, int64_t blank, unsigned walks, int64_t kept_frames)
      : walks_(walks),
        labels_(packed(targets, DType::Int64)),
        samples_(workspace(checked_numel({log_probs.size(1), sizeof(Sample)}))),
        paths_(allocate({walks, 2 * targets.numel() + log_probs.size(1), kept_frames},
                        DType::Float64, log_probs.device())),
        problem_{.log_probs = log_probs.data(),
                 .is_float64 = log_probs.dtype() == DType::Float64,
                 .frames = log_probs.size(0),
                 .batch = log_probs.size(1),
                 .classes = log_probs.size(2),
                 .frame_stride = log_probs.stride(0),
                 .sample_stride = log_probs.stride(1),
                 .class_stride = log_probs.stride(2),
                 .labels = labels_.data<int64_t>(),
                 .blank = blank,
                 .samples = static_cast<Sample*>(samples_.mutable_data()),
                 .paths = paths_.mutable_data<double>(),
                 .kept_frames = kept_frames,
                 .all_states = paths_.size(1)} {
    check_samples(targets, packed(input_lengths, DType::Int64),
                  packed(target_lengths, DType::Int64));
  }

  const Problem& problem() const { return problem_; }

  void run(double* losses) const {
    launch(walk_kernel, {dim3(blocks_for(problem_.batch, 1), walks_), kThreads}, problem_, losses);
  }

 private:
  void check_samples(const Tensor& targets, const Tensor& of_inputs,
                     const Tensor& of_targets) const {
    Tensor ends;
    if (targets.dim() == 1) {
      ends = allocate(of_targets.sizes(), DType::Int64, of_targets.device());
      cuda::cumsum(ends, of_targets, 0);
    }
    const Lengths lengths{of_inputs.data<int64_t>(), of_targets.data<int64_t>(),
                          ends.defined() ? ends.data<int64_t>() : nullptr, targets.size(-1)};
    const Sinks sinks{
        fault_sink([](const Fault& fault) { throw_bad_input_length(fault.value, fault.limit); }),
        fault_sink([](const Fault& fault) { throw_bad_target_length(fault.value, fault.limit); }),
        fault_sink([](const Fault& fault) { throw_bad_total_length(fault.value, fault.limit); }),
        fault_sink([](const Fault& fault) { throw_bad_ctc_label(fault.value, fault.limit); })};
    launch(check_kernel, {blocks_for(problem_.batch, kThreads), kThreads}, problem_, lengths,
           sinks);
  }

  unsigned walks_;
  Tensor labels_;
  Tensor samples_;
  Tensor paths_;
  Problem problem_;
};

}  // namespace

void ctc_losses(const Tensor& out, const Tensor& log_probs, const Tensor& targets,
                const Tensor& input_lengths, const Tensor& target_lengths, int64_t blank) {
  Walks(log_probs, targets, input_lengths, target_lengths, blank, /*walks=*/1, /*kept_frames=*/2)
      .run(out.mutable_data<double>());
}

void ctc_losses_backward(const Tensor& out, const Tensor& grad, const Tensor& losses,
                         const Tensor& log_probs, const Tensor& targets,
                         const Tensor& input_lengths, const Tensor& target_lengths, int64_t blank) {
  const Walks walks(log_probs, targets, input_lengths, target_lengths, blank, /*walks=*/2,
                    /*kept_frames=*/log_probs.size(0));
  walks.run(nullptr);
  cuda::fill(out, 0);
  const Tensor grads = packed(grad, DType::Float64);
  const Tensor own_losses = packed(losses, DType::Float64);
  const auto write = [&]<class T>(T* data) {
    launch(gradient_kernel<T>, {blocks_for(out.size(0) * out.size(1), kThreads), kThreads}, data,
           walks.problem(), grads.data<double>(), own_losses.data<double>());
  };
  out.dtype() == DType::Float32 ? write(out.mutable_data<float>())
                                : write(out.mutable_data<double>());
}

}  // namespace opsmith::cuda
