// Shape rules of the kernels that step through sequences: recurrent layers and ctc_loss.
#include <opsmith/infer/checks.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/recurrence.h>

namespace opsmith::infer {
namespace {

void check_like_weight(const char* name, const Tensor& tensor, IntList sizes,
                       const Tensor& weight) {
  check_sizes(name, tensor, sizes);
  check_same_dtype(name, tensor, "weight", weight);
}

/// Returns the number of units.
int64_t check_layer(Cell cell, const Tensor& weight, OptionalTensor projection) {
  check_rank("weight", weight, 2);
  const int64_t units = weight.size(0) / gate_count(cell);
  const int64_t width = projection ? weight.size(1) : units;
  check_sizes("weight", weight, {gate_count(cell) * units, width});
  if (projection) check_like_weight("projection", *projection, {width, units}, weight);
  return units;
}

void check_steps(IntList batch_sizes, int64_t rows, int64_t batch) {
  if (!batch_sizes.empty() || batch == 0) check_batch_sizes(batch_sizes, rows, batch);
}

}  // namespace

TensorSpecs<6> recurrence(std::string_view cell, const Tensor& input_terms, const Tensor& hidden,
                          OptionalTensor memory, const Tensor& weight, OptionalTensor bias,
                          OptionalTensor projection, IntList batch_sizes, bool keeps) {
  const Cell kind = parse_cell(cell);
  const int64_t units = check_layer(kind, weight, projection);
  const int64_t width = weight.size(1);
  const int64_t rows = input_terms.size(0);
  const int64_t batch = hidden.size(0);
  check_like_weight("input_terms", input_terms, {rows, weight.size(0)}, weight);
  check_like_weight("hidden", hidden, {batch, width}, weight);
  if (memory.has_value() != has_memory(kind)) {
    throw ValueError("memory must be given for 'lstm' and 'gru', and for no other cell");
  }
  if (memory) check_like_weight("memory", *memory, {batch, units}, weight);
  if (bias) check_like_weight("bias", *bias, {weight.size(0)}, weight);
  check_steps(batch_sizes, rows, batch);

  const DType dtype = weight.dtype();
  const int64_t kept_rows = keeps ? rows : 0;
  return {{{{rows, width}, dtype},
           {{batch, width}, dtype},
           {{batch, memory ? units : 0}, dtype},
           {{kept_rows, width}, dtype},
           {{kept_rows, checked_numel({kept_count(kind), units})}, dtype},
           {{projection ? rows : 0, units}, dtype}}};
}

TensorSpecs<5> recurrence_backward(std::string_view cell, const Tensor& of_unprojected,
                                   const Tensor& of_hidden, const Tensor& of_memory,
                                   const Tensor& kept, const Tensor& weight,
                                   OptionalTensor projection, IntList batch_sizes) {
  const Cell kind = parse_cell(cell);
  const int64_t units = check_layer(kind, weight, projection);
  const int64_t rows = of_unprojected.size(0);
  const int64_t batch = of_hidden.size(0);
  check_like_weight("of_unprojected", of_unprojected, {rows, units}, weight);
  check_like_weight("of_hidden", of_hidden, {batch, weight.size(1)}, weight);
  check_like_weight("of_memory", of_memory, {batch, has_memory(kind) ? units : 0}, weight);
  check_like_weight("kept", kept, {rows, checked_numel({kept_count(kind), units})}, weight);
  check_steps(batch_sizes, rows, batch);

  const DType dtype = weight.dtype();
  return {{{{rows, weight.size(0)}, dtype},
           {of_hidden.sizes(), dtype},
           {of_memory.sizes(), dtype},
           {{kind == Cell::Gru ? rows : 0, weight.size(0)}, dtype},
           {{projection ? rows : 0, weight.size(1)}, dtype}}};
}

TensorSpec ctc_losses(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                      const Tensor& target_lengths, int64_t blank) {
  check_rank("log_probs", log_probs, 3);
  const int64_t batch = log_probs.size(1);
  const int64_t classes = log_probs.size(2);
  check_rank("targets", targets, 1, 2);
  check_dtype("targets", targets, kIntegerDTypes);
  if (targets.dim() == 2) check_sizes("targets", targets, {batch, targets.size(1)});
  check_sizes("input_lengths", input_lengths, {batch});
  check_sizes("target_lengths", target_lengths, {batch});
  check_dtype("input_lengths", input_lengths, kIntegerDTypes);
  check_dtype("target_lengths", target_lengths, kIntegerDTypes);
  if (blank < 0 || blank >= classes) {
    throw ValueError("blank must be a class in [0, ", classes, "), but is ", blank);
  }
  return {{batch}, DType::Float64};
}

TensorSpec ctc_losses_backward(const Tensor& grad, const Tensor& losses, const Tensor& log_probs,
                               const Tensor& targets, const Tensor& input_lengths,
                               const Tensor& target_lengths, int64_t blank) {
  check_dtype("log_probs", log_probs, {DType::Float32, DType::Float64});
  const TensorSpec spec = ctc_losses(log_probs, targets, input_lengths, target_lengths, blank);
  check_sizes("grad", grad, spec.sizes);
  check_sizes("losses", losses, spec.sizes);
  return {log_probs.sizes(), log_probs.dtype()};
}

}  // namespace opsmith::infer
