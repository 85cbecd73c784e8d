version: 1
namespace: fused
ops:
  - func: swiglu(Tensor gate, Tensor up) -> Tensor
    doc: The SiLU of `gate`, times `up`.
    autocast: promote
    pointwise: gate * sigmoid(gate) * up
