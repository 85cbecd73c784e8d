#include <opsmith/core/make_tensor.h>
#include <opsmith/core/overlap.h>
#include <opsmith/dispatch/outputs.h>

namespace opsmith::detail {

void check_writable(const Tensor& tensor, const char* name) {
  if (tensor.is_read_only()) throw ValueError(name, " must be writable, but is read-only");
  if (may_overlap_itself(tensor)) {
    throw ValueError(name, " must have a place for each element, but its sizes ", tensor.sizes(),
                     " and strides ", tensor.strides(), " overlap");
  }
  // A view from before its base's requires_grad_ has no flag that would bring autograd in.
  if (tensor.is_view() && grad_enabled && (tensor.impl().base->load_flags() & kRequiresGrad) != 0) {
    throw Error(name, " is a view of a tensor that requires grad, so it cannot be changed in ",
                "place; change a clone, or use the op's plain form");
  }
}

void check_out(const Call& call, size_t index, IntList sizes, DType dtype, Device device) {
  const Tensor& out = call.out[index];
  const char* name = call.form == Form::InPlace ? call.op->arguments[0].name : "out";
  if (out.device() != device) {
    throw ValueError(name, " must be on ", device, " like the result, but is on ", out.device());
  }
  if (out.sizes() != sizes) {
    throw ValueError(name, " must have the result's sizes ", sizes, ", but has ", out.sizes());
  }
  if (!can_cast(dtype, out.dtype())) {
    throw TypeError(name, " must be able to hold a ", dtype, " result, but is ", out.dtype());
  }
  check_writable(out, name);
  for (const Tensor& earlier : call.out.first(index)) {
    if (may_overlap(earlier, out)) throw ValueError("the tensors of out must not overlap");
  }
}

Tensor store_out(const Call& call, size_t index, const Tensor& written) {
  const Tensor& out = call.out[index];
  if (out.is_same(written)) {
    note_write(out);
  } else {
    out.copy_(written);
  }
  return out;
}

void store_all_out(const Call& call, TensorList results) {
  std::vector<Tensor> sources(results.begin(), results.end());
  for (size_t i = 0; i < sources.size(); ++i) {
    Tensor& source = sources[i];
    check_out(call, i, source.sizes(), source.dtype(), source.device());
    // A result may be an argument itself, which filling an earlier `out` could overwrite.
    for (const Tensor& earlier : call.out.first(i)) {
      if (may_overlap(earlier, source)) {
        source = allocate(source.sizes(), source.dtype(), source.device()).copy_(source);
      }
    }
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    store_out(call, i, sources[i]);
  }
}

}  // namespace opsmith::detail
