version: 1
namespace: nothing
ops:
  - func: noop(Tensor self) -> ()
    doc: Does nothing, so a call costs only its dispatch.
    autocast: none
    kernels: {cpu: noop}
