#include <opsmith/core/make_tensor.h>
#include <opsmith/dispatch/outputs.h>
#include <opsmith/dispatch/realign.h>

#include <cstring>

namespace opsmith::detail {
namespace {

void copy_bytes(const Tensor& to, char* target, const Tensor& from, const char* source,
                int64_t dim) {
  const int64_t width = element_size(to.dtype());
  if (dim == to.dim()) {
    std::memcpy(target, source, width);
    return;
  }
  for (int64_t i = 0; i < to.sizes()[dim]; ++i) {
    copy_bytes(to, target + i * to.strides()[dim] * width, from,
               source + i * from.strides()[dim] * width, dim + 1);
  }
}

void copy_bytes(const Tensor& to, const Tensor& from) {
  if (to.numel() == 0) return;
  copy_bytes(to, static_cast<char*>(to.mutable_data()), from, static_cast<const char*>(from.data()),
             0);
}

class AlignedCopies {
 public:
  explicit AlignedCopies(const Call& call) : call_(call) {}

  std::vector<Tensor> replace(TensorList tensors, const char* name, bool written) {
    std::vector<Tensor> aligned(tensors.begin(), tensors.end());
    for (Tensor& tensor : aligned) {
      if ((tensor.impl().load_flags() & kMisaligned) == 0) continue;
      if (written) check_writable(tensor, name);
      const Dims strides = dense_strides_like(tensor.sizes(), {Dims(tensor.strides())});
      Tensor copy = allocate(tensor.sizes(), tensor.dtype(), kCpu, strides, tensor.names());
      copy_bytes(copy, tensor);
      if (written) written_.push_back({tensor, copy});
      tensor = std::move(copy);
    }
    return aligned;
  }

  void write_back() const {
    for (const auto& [original, copy] : written_) {
      copy_bytes(original, copy);
      for (size_t i = 0; i < call_.op->results.size(); ++i) {
        Value& result = call_.results[i];
        if (result.kind() == Value::Kind::Tensor && result.as<Tensor>().is_same(copy)) {
          result = original;
        }
      }
    }
  }

 private:
  struct Written {
    Tensor original;
    Tensor copy;
  };

  const Call& call_;
  std::vector<Written> written_;
};

}  // namespace

void run_realigned(Call& call) try {
  AlignedCopies copies(call);
  Call aligned = call;
  const char* out_name = call.form == Form::InPlace ? call.op->arguments[0].name : "out";
  const std::vector<Tensor> out = copies.replace(call.out, out_name, true);
  aligned.out = out;
  for (size_t i = 0; i < call.op->arguments.size(); ++i) {
    const Parameter& parameter = call.op->arguments[i];
    Value& argument = call.arguments[i];
    const bool only_viewed = parameter.aliased && !parameter.mutated;
    if (only_viewed || (flags_of(argument.tensors()) & kMisaligned) == 0) continue;
    const auto tensors = copies.replace(argument.tensors(), parameter.name, parameter.mutated);
    argument = parameter.is_list ? Value(tensors) : Value(tensors[0]);
  }
  call.op->boxed_adapter(aligned);
  copies.write_back();
} catch (Error& error) {
  rethrow_in(call, error);
}

}  // namespace opsmith::detail
