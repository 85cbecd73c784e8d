#include <opsmith/core/make_tensor.h>
#include <opsmith/core/overlap.h>
#include <opsmith/dispatch/kernel_call.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

/// Calls `visit(parameter, tensor)` for each tensor of each tensor argument.
template <class Visit>
void for_each_tensor(const Op& op, List<TensorArgument> tensors, Visit visit) {
  const TensorArgument* argument = tensors.begin();
  for (const Parameter& parameter : op.arguments) {
    if (parameter.type != BaseType::Tensor) continue;
    for (const Tensor& tensor : *argument++) {
      visit(parameter, tensor);
    }
  }
}

bool overlaps_any(const Tensor& written, List<TensorArgument> tensors) {
  return std::ranges::any_of(tensors, [&](TensorList argument) {
    return std::ranges::any_of(argument, [&](const Tensor& t) { return may_overlap(written, t); });
  });
}

bool has_layout(const Tensor& tensor, const TensorSpec& spec) {
  if (spec.strides.empty()) return tensor.is_contiguous();
  return spec.strides == tensor.strides();
}

bool overlaps_written(const Op& op, List<TensorArgument> tensors, const Tensor& read) {
  bool overlaps = false;
  for_each_tensor(op, tensors, [&](const Parameter& parameter, const Tensor& tensor) {
    overlaps = overlaps || (parameter.mutated && may_overlap(tensor, read));
  });
  return overlaps;
}

/// Strided tensors that start apart may be interleaved, as the columns of a matrix are, and pass.
void check_written_once(const Op& op, List<TensorArgument> tensors, const Parameter& parameter,
                        const Tensor& tensor) {
  for_each_tensor(op, tensors, [&](const Parameter& other_parameter, const Tensor& other) {
    if (!other_parameter.mutated || &other_parameter == &parameter) return;
    if (may_overlap(tensor, other) && (tensor.impl().data == other.impl().data ||
                                       (tensor.is_contiguous() && other.is_contiguous()))) {
      throw ValueError(parameter.name, " and ", other_parameter.name,
                       " are both written, so they must not share elements");
    }
  });
}

}  // namespace

void throw_unsupported_dtype(const Op& op, const char* name, DType dtype) {
  throw TypeError(name, " must be ", op.dtypes, ", but is ", dtype);
}

Device resolve_mixed_devices(const Op& op, List<TensorArgument> tensors) {
  // An op that crosses devices runs on the one that is not the CPU, which knows how to reach both.
  std::optional<Device> chosen;
  const char* chosen_name = nullptr;
  for_each_tensor(op, tensors, [&](const Parameter& parameter, const Tensor& tensor) {
    const Device device = tensor.device();
    if (!chosen || (op.crosses_devices && (chosen->is_cpu() || device.is_meta()))) {
      chosen = device;
      chosen_name = parameter.name;
    }
    const bool reachable =
        device.is_cpu() || chosen->is_meta() || device.backend() == chosen->backend();
    if (device != *chosen && !(op.crosses_devices && reachable)) {
      throw ValueError(parameter.name, " must be on ", *chosen, " like ", chosen_name,
                       ", but is on ", device);
    }
  });
  return chosen.value_or(kCpu);
}

Tensor make_output(const Call& call, size_t index, const TensorSpec& spec, Device device,
                   List<TensorArgument> tensors) {
  const DType dtype = call.widen && is_reduced_float(spec.dtype) ? DType::Float32 : spec.dtype;
  if (!call.out.empty()) {
    check_out(call, index, spec.sizes, dtype, device);
    const Tensor& out = call.out[index];
    if (out.dtype() == dtype && has_layout(out, spec) && !overlaps_any(out, tensors)) {
      note_write(out);  // now as well as afterwards, in case the kernel throws half way
      return out;
    }
  }
  return allocate(spec.sizes, dtype, device, spec.strides, spec.names);
}

bool begin_mutation(const Op& op, List<TensorArgument> tensors) {
  bool overlaps = false;
  for_each_tensor(op, tensors, [&](const Parameter& parameter, const Tensor& tensor) {
    if (parameter.mutated) {
      check_writable(tensor, parameter.name);
      check_written_once(op, tensors, parameter, tensor);
      note_write(tensor);
    } else {
      overlaps = overlaps || overlaps_written(op, tensors, tensor);
    }
  });
  return overlaps;
}

void end_mutation(const Op& op, List<TensorArgument> tensors) {
  for_each_tensor(op, tensors, [](const Parameter& parameter, const Tensor& tensor) {
    if (parameter.mutated) note_write(tensor);
  });
}

void run_without_overlap(Call& call) {
  const Op& op = *call.op;
  const std::vector<Value> given(call.arguments, call.arguments + op.arguments.size());
  std::vector<TensorArgument> tensors;
  for (size_t i = 0; i < given.size(); ++i) {
    if (op.arguments[i].type == BaseType::Tensor) tensors.emplace_back(given[i].tensors());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const TensorList read = given[i].tensors();
    if (op.arguments[i].mutated || read.empty()) continue;
    std::vector<Tensor> apart(read.begin(), read.end());
    for (Tensor& tensor : apart) {
      if (!overlaps_written(op, tensors, tensor)) continue;
      tensor = allocate(tensor.sizes(), tensor.dtype(), tensor.device()).copy_(tensor);
    }
    call.arguments[i] = op.arguments[i].is_list ? Value(apart) : Value(apart[0]);
  }
  op.boxed_adapter(call);
}

}  // namespace opsmith::detail
