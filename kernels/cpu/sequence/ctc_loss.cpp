// The connectionist temporal classification loss of Graves et al. (2006), in float64 logarithms.
//
// A target of n labels has 2n + 1 states: its labels, with blanks around them. A walk takes the
// frames in turn, and holds for each state the log-probability of all the paths that end there.
#include <opsmith/core/parallel.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/ctc_checks.h>
#include <opsmith/kernels/cpu/sequence/step_loops.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>
#include <opsmith/kernels/cpu/support/packed_tensor.h>

#include <cmath>
#include <limits>
#include <vector>

namespace opsmith::cpu {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// A state of one frame takes about as long as this many elements of a cheap formula.
constexpr int64_t kStateCost = 32;

struct Sample {
  int64_t index;
  int64_t frames;
  std::vector<int64_t> classes;  // of its states
};

/// The targets and lengths, once they have been checked.
class Samples {
 public:
  Samples(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
          const Tensor& target_lengths, int64_t blank)
      : labels_(targets),
        frames_(input_lengths.to_vector<int64_t>()),
        lengths_(target_lengths.to_vector<int64_t>()),
        blank_(blank) {
    check_input_lengths(frames_, log_probs);
    check_target_lengths(lengths_, targets);
    const int64_t classes = log_probs.size(2);
    int64_t start = 0;
    for (const int64_t length : lengths_) {
      for (int64_t i = start; i < start + length; ++i) {
        if (labels_[i] < 0 || labels_[i] >= classes) throw_bad_ctc_label(labels_[i], classes);
      }
      starts_.push_back(start);
      start += targets.dim() == 2 ? targets.size(1) : length;
    }
  }

  /// Calls `visit(sample)` for each, on threads.
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (frames_.empty()) return;
    const int64_t cost = checked_numel({frames_[0], 2 * lengths_[0] + 1, kStateCost}) + 1;
    parallel_for(std::ssize(frames_), grain_for(cost), [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        Sample sample{index, frames_[index], std::vector(2 * lengths_[index] + 1, blank_)};
        for (int64_t i = 0; i < lengths_[index]; ++i) {
          sample.classes[2 * i + 1] = labels_[starts_[index] + i];
        }
        visit(sample);
      }
    });
  }

 private:
  PackedValues<int64_t> labels_;
  std::vector<int64_t> frames_;
  std::vector<int64_t> lengths_;
  std::vector<int64_t> starts_;
  int64_t blank_;
};

/// Gives the log-probability that one frame of one sample has for the class of each state.
void read_frame(double* out, const Tensor& log_probs, int64_t frame, int64_t sample,
                IntList classes) {
  const IntList strides = log_probs.strides();
  const auto read = [&](const auto* data) {
    data += frame * strides[0] + sample * strides[1];
    for (size_t state = 0; state < classes.size(); ++state) {
      out[state] = data[classes[state] * strides[2]];
    }
  };
  log_probs.dtype() == DType::Float32 ? read(log_probs.data<float>())
                                      : read(log_probs.data<double>());
}

class Walk {
 public:
  /// Before the first frame, the one empty path is at the first blank.
  explicit Walk(IntList classes)
      : may_skip_(classes.size()),
        last_(kMargin + classes.size(), kNever),
        next_(kMargin + classes.size(), kNever) {
    last_[kMargin] = 0;
    for (size_t state = 2; state < classes.size(); ++state) {
      may_skip_[state] = classes[state] != classes[state - 2] ? 1 : 0;
    }
  }

  void take(const double* frame) {
    std::copy_n(frame, may_skip_.size(), &next_[kMargin]);
    add_arrivals(&next_[kMargin], paths(), may_skip_.data(), std::ssize(may_skip_));
    last_.swap(next_);
  }

  const double* paths() const { return &last_[kMargin]; }

  /// Of the paths that have passed every label, which are those that could go on to the last blank.
  double complete_paths() const {
    double total = 0;
    add_arrivals(&total, &last_.back(), &may_skip_.back(), 1);
    return total;
  }

 private:
  static constexpr size_t kMargin = 2;  // states before the first, which no path is at

  std::vector<double> may_skip_;
  std::vector<double> last_;
  std::vector<double> next_;
};

/// The loss falls with a log-probability by the share of the paths that go through it. Those are
/// the paths of a walk from the start, joined to those of a walk from the end.
template <class T>
void write_gradient(T* out, const Tensor& log_probs, const Sample& sample, double grad,
                    double loss) {
  const int64_t classes = log_probs.size(2);
  const auto row_of = [&](int64_t frame) {
    return out + (frame * log_probs.size(1) + sample.index) * classes;
  };
  if (!std::isfinite(loss)) {
    for (int64_t frame = 0; frame < sample.frames; ++frame) {
      std::fill_n(row_of(frame), classes, std::numeric_limits<T>::quiet_NaN());
    }
    return;
  }

  const int64_t states = std::ssize(sample.classes);
  const Tensor stored = allocate({sample.frames, states}, DType::Float64);
  double* const from_start = stored.mutable_data<double>();
  std::vector<double> own(states);
  Walk forward(sample.classes);
  for (int64_t frame = 0; frame < sample.frames; ++frame) {
    read_frame(own.data(), log_probs, frame, sample.index, sample.classes);
    forward.take(own.data());
    std::copy_n(forward.paths(), states, from_start + frame * states);
  }

  const std::vector<int64_t> reversed(sample.classes.rbegin(), sample.classes.rend());
  Walk backward(reversed);
  for (int64_t frame = sample.frames - 1; frame >= 0; --frame) {
    read_frame(own.data(), log_probs, frame, sample.index, reversed);
    backward.take(own.data());
    T* const row = row_of(frame);
    double blank_share = 0;
    for (int64_t state = 0; state < states; ++state) {
      // Both walks have counted this frame.
      const double before = from_start[frame * states + states - 1 - state];
      if (before == kNever) continue;
      const double share = std::exp(before - own[state] + backward.paths()[state] + loss);
      if (state % 2 == 0) {
        blank_share += share;
      } else {
        row[reversed[state]] -= static_cast<T>(grad * share);
      }
    }
    row[reversed[0]] -= static_cast<T>(grad * blank_share);
  }
}

}  // namespace

void ctc_losses(const Tensor& out, const Tensor& log_probs, const Tensor& targets,
                const Tensor& input_lengths, const Tensor& target_lengths, int64_t blank) {
  const Samples samples(log_probs, targets, input_lengths, target_lengths, blank);
  double* const losses = out.mutable_data<double>();
  samples.for_each([&](const Sample& sample) {
    std::vector<double> own(sample.classes.size());
    Walk walk(sample.classes);
    for (int64_t frame = 0; frame < sample.frames; ++frame) {
      read_frame(own.data(), log_probs, frame, sample.index, sample.classes);
      walk.take(own.data());
    }
    losses[sample.index] = 0 - walk.complete_paths();
  });
}

void ctc_losses_backward(const Tensor& out, const Tensor& grad, const Tensor& losses,
                         const Tensor& log_probs, const Tensor& targets,
                         const Tensor& input_lengths, const Tensor& target_lengths, int64_t blank) {
  const Samples samples(log_probs, targets, input_lengths, target_lengths, blank);
  const PackedValues<double> grads(grad);
  const PackedValues<double> own_losses(losses);
  cpu::fill(out, 0);
  samples.for_each([&](const Sample& sample) {
    const double own_grad = grads[sample.index];
    const double loss = own_losses[sample.index];
    if (own_grad == 0) return;
    if (out.dtype() == DType::Float32) {
      return write_gradient(out.mutable_data<float>(), log_probs, sample, own_grad, loss);
    }
    only_for<DType::Float64>();
    write_gradient(out.mutable_data<double>(), log_probs, sample, own_grad, loss);
  });
}

}  // namespace opsmith::cpu
