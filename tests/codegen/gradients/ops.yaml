# A user's library with every kind of gradient.
version: 1
namespace: slopes
ops:
  - func: swiglu(Tensor gate, Tensor up) -> Tensor
    autocast: promote
    pointwise: gate * sigmoid(gate) * up

  # With the built-in ops, these cover every primitive that has a derivative.
  - func: rare(Tensor x, Tensor y) -> Tensor
    autocast: none
    pointwise: exp2(x) + fmod(x * 5, y) + copysign(x, y) + x ** -2 + minimum(x, 0.5) + trunc(y)

  - func: guarded(Tensor x) -> Tensor
    autocast: none
    let: {root: sqrt(x)}
    pointwise: where(x > 0, root * log(x), 0) + sqrt(where(x > 4, x - 4, 0)) + where(x > 1, root, 0)

  - func: quantize(Tensor x, Tensor step) -> Tensor
    autocast: none
    pointwise: round(x / step) * step
    grad: {x: grad}
    test: {skip: gradient}

  - func: squared_quantized(Tensor x, Tensor step) -> Tensor
    autocast: none
    pointwise: quantize(2 * x, step) ** 2 + relu(x)
    test: {skip: gradient}

  - func: frozen_scale(Tensor x, Tensor? scale=None) -> Tensor
    autocast: none
    pointwise: x if scale is None else x * scale
    grad: {scale: none}

  - func: blend(Tensor x, Tensor w, int[1]? dim=None, bool keepdim=False) -> Tensor
    autocast: none
    reduce: sum(x * w) / sum(w) + amax(x * x) - amin(w) * mean(x) + prod(tanh(w))

  - func: many(Tensor a, Tensor b, Tensor c, Tensor d, Tensor e, Tensor f, Tensor g, Tensor h, Tensor i) -> Tensor
    autocast: none
    pointwise: a * b + c * d + e * f + g * h + i * i

  - func: layer(Tensor x, Tensor w) -> Tensor
    autocast: fp16
    composite: swiglu(linear(x, w), x)

  - func: reverse_gradient(Tensor x, float strength) -> Tensor
    autocast: none
    composite: x
    grad: {x: grad * -strength}
    test: {skip: gradient}

  - func: is_large(Tensor x) -> Tensor
    autocast: none
    composite: to(abs(x) > 1, x.dtype)

  - func: product(Tensor x, Tensor y, Tensor z) -> Tensor
    <<: &product
      autocast: none
      shape: x.shape
      kernels: {cpu: product}
    grad:
      x, y: (grad * y * z if needs(x) else grad, grad * x * z)

  - func: product_by_parts(Tensor x, Tensor y, Tensor z) -> Tensor
    <<: *product
    grad: x * y * z

  - func: opaque_product(Tensor x, Tensor y, Tensor z) -> Tensor
    <<: *product

  - func: misshapen_product(Tensor x, Tensor y, Tensor z) -> Tensor
    <<: *product
    grad: {x: "cat([grad, grad])"}

  - func: store(Tensor(a!) target, Tensor x) -> ()
    autocast: none
    kernels: {cpu: store}

  - func: diagonal(Tensor(a) x) -> Tensor(a)
    autocast: none
    require: x.ndim == 2
    kernels: {any: diagonal}

  - func: first_doubled(Tensor x) -> Tensor
    autocast: none
    kernels: {any: first_doubled}

  - func: backwards(Tensor x) -> Tensor
    autocast: none
    composite: x
    grad: {x: -grad}
    test: {skip: gradient}

  - func: product_of_pairs(Tensor x, Tensor y) -> Tensor
    autocast: none
    dtypes: [float64]
    reduce: prod(x * y)
    grad: {x: grad * result / x}
    test: {samples: "product_of_pairs(uniform(1, 2, [5]), uniform(1, 2, [5]))"}
