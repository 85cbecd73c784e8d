// copy_, which may cross between the host and the devices. One run of bytes makes the crossing, and
// casts and changes of layout happen on a device where they can.
#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cuda/copy/copy.h>
#include <opsmith/kernels/cuda/copy/parts.h>
#include <opsmith/kernels/cuda/runtime/capture.h>
#include <opsmith/kernels/cuda/runtime/devices.h>

namespace opsmith::cuda {
namespace {

/// Whether the two have the same elements at the same places of one run of memory each.
bool are_alike(const Tensor& left, const Tensor& right) {
  return left.dtype() == right.dtype() &&
         is_one_run(StridedLoop(left.sizes()).add(left).add(right).follow_memory().merge());
}

/// Whether its elements fill one run of memory, in any order of the dimensions.
bool is_packed(const Tensor& tensor) { return are_alike(tensor, tensor); }

/// Each element once, so that nothing crosses twice.
Tensor without_repeats(const Tensor& tensor) {
  Dims sizes = tensor.sizes();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (tensor.strides()[dim] == 0) sizes[dim] = 1;
  }
  return make_view(tensor, sizes, tensor.strides());
}

/// A tensor that is one run, in the order of `model`. The two are alike if `model` is one run too.
Tensor allocate_like(const Tensor& model, Device device) {
  Dims strides = model.strides();
  if (!is_packed(model)) strides = dense_strides_like(model.sizes(), {strides});
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    if (model.sizes()[dim] == 1) strides[dim] = 1;  // it may have been anything
  }
  return allocate(model.sizes(), model.dtype(), device, strides);
}

void copy_locally(const Tensor& to, const Tensor& from) {
  if (to.device().is_cpu()) return cpu::copy(to, from);
  const DeviceScope scope(to.device());
  copy_on_device(to, from);
}

/// `src` as one run on its own device, and alike to `self` where that spares the host a pass.
Tensor prepare(const Tensor& self, const Tensor& src) {
  Tensor source = without_repeats(src);
  const bool finishes_here =
      self.device().is_cpu() && source.numel() == self.numel() && is_packed(self);
  if (finishes_here ? are_alike(self, source) : is_packed(source)) return source;
  Tensor prepared = allocate_like(finishes_here ? self : source, source.device());
  copy_locally(prepared, source);
  return prepared;
}

/// CUDA has read such memory by the time that it returns, unlike pinned memory.
bool is_pageable(const Tensor& tensor) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, tensor.data()), "cudaPointerGetAttributes");
  return attributes.type == cudaMemoryTypeUnregistered;
}

/// Queues the crossing on the active stream, which is that of `to` unless `to` is on the host.
void copy_across(const Tensor& to, const Tensor& from) {
  const size_t bytes = to.numel() * element_size(to.dtype());
  if (to.device().is_cpu() || from.device().is_cpu()) {
    const auto kind = to.device().is_cpu() ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice;
    return check(cudaMemcpyAsync(to.mutable_data(), from.data(), bytes, kind, active_stream()),
                 "cudaMemcpyAsync");
  }
  const StreamId receiver = stream_on(to.device());
  const StreamId sender = stream_on(from.device());
  enable_peer_access(from.device());
  order_after(receiver, sender);
  check(cudaMemcpyPeerAsync(to.mutable_data(), to.device().index(), from.data(),
                            from.device().index(), bytes, handle_of(receiver)),
        "cudaMemcpyPeerAsync");
  order_after(sender, receiver);  // so the sender may write to `from`, or free it, at once
}

}  // namespace

void copy(const Tensor& self, const Tensor& src, bool non_blocking) {
  if (self.numel() == 0) return;
  if (self.device() == src.device()) return copy_on_device(self, src);
  for (const Device device : {self.device(), src.device()}) {
    if (device.is_cpu()) continue;
    refuse_in_capture(stream_on(device), "copy to or from the cpu or another device");
  }

  const Tensor sent = prepare(self, src);
  const bool is_direct = are_alike(self, sent);
  const Tensor received = is_direct ? self : allocate_like(sent, self.device());
  copy_across(received, sent);
  if (self.device().is_cpu() || (src.device().is_cpu() && !(non_blocking && is_pageable(sent)))) {
    wait_for_stream();
  }
  if (!is_direct) copy_locally(self, received);
}

}  // namespace opsmith::cuda
