# Signatures that no built-in op has.
version: 1
namespace: probe
ops:
  - func: accept(Tensor self, float rate=0.5, int[2] window=1, *, float[]? scales=None) -> Tensor
    doc: Negates `self`, whatever else it is given.
    autocast: none
    composite: neg(self)

  - func: sum_and_difference(Tensor a, Tensor b) -> (Tensor, Tensor)
    autocast: promote
    kernels: {any: sum_and_difference}

  - func: throw_a_number(Tensor self) -> Tensor
    autocast: fp32
    kernels: {any: throw_a_number}
