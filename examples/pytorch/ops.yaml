version: 1
namespace: gated
ops:
  - func: swiglu(Tensor gate, Tensor up) -> Tensor
    doc: The SiLU of `gate`, times `up`.
    autocast: promote
    pointwise: gate * sigmoid(gate) * up

  - func: feed_forward(Tensor x, Tensor w_gate, Tensor w_up, Tensor w_down) -> Tensor
    doc: The gated block of a transformer.
    autocast: fp16
    composite: linear(swiglu(linear(x, w_gate), linear(x, w_up)), w_down)
