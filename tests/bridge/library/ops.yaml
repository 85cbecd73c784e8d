# An op of each kind that the bridge treats in a way of its own.
version: 1
namespace: kinds
ops:
  - func: scale(Tensor x, Tensor? gain=None, Scalar factor=2, *, float limit=inf) -> Tensor
    autocast: promote
    pointwise: minimum(x * x * factor if gain is None else x * gain * factor, limit)

  - func: rms(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    autocast: set_dtype
    reduce: sqrt(mean(self * self))

  - func: peak(Tensor x, int[1] kernel_size, int[1] stride=[], int[1] padding=0, bool ceil_mode=False) -> Tensor
    autocast: none
    window: amax(x * x)

  - func: mlp(Tensor x, Tensor w1, Tensor w2) -> Tensor
    autocast: fp16
    composite: linear(gelu(linear(x, w1)), w2)

  - func: attend(Tensor q, Tensor k, float? scale=None) -> (Tensor weights, Tensor scores)
    autocast: none
    require: q.shape[-1] == k.shape[-1]
    let:
      scores: matmul(q, transpose(k, -1, -2)) * (1 / sqrt(q.shape[-1]) if scale is None else scale)
    composite: (softmax(scores, -1), scores)

  - func: join(Tensor[] parts, int dim=0) -> Tensor
    autocast: promote
    composite: cat(parts, dim) / len(parts)

  - func: join.pair(Tensor left, Tensor right) -> Tensor
    autocast: fp32
    composite: join([left, right], -1)

  - func: length(Tensor x) -> Tensor
    autocast: append_dtype
    composite: length(x, dtype=x.dtype)

  - func: length.dtype(Tensor x, *, ScalarType dtype) -> Tensor
    autocast: none
    composite: norm(x, 2, dtype=dtype)

  - func: fragile(Tensor x) -> Tensor
    autocast: banned
    instead: scale
    in_place: true
    composite: log(x)

  - func: noisy(Tensor x) -> Tensor
    autocast: none
    composite: dropout(x, 0.5, True)

  - func: rows(Tensor(a) x) -> Tensor(a)
    autocast: none
    composite: view(x, [x.numel // x.shape[-1], x.shape[-1]])

  - func: reverse_gradient(Tensor x, float strength) -> Tensor
    autocast: none
    composite: x
    grad: {x: grad * -strength}
    test: {skip: gradient}

  - func: defaults(Tensor x, int[1]? dim=[0], str text="a\"b", ScalarType dtype=float64, float[] ends=[-inf]) -> Tensor
    autocast: none
    require: [text == 'a"b', "ends[0] < -1e308"]
    composite: sum(x, dim, dtype=dtype)

  - func: tile(Tensor x, int times) -> Tensor
    <<: &tile
      autocast: fp32
      kernels: {cpu: tile}
    shape: "[times] + x.shape"
    grad: {x: grad}

  - func: tile.by_rule(Tensor x, int times, bool unused) -> Tensor
    <<: *tile
    infer: tile(x, times)
    kernels: {cpu: "tile(x, times)"}

  - func: tile_by_parts(Tensor x, int times) -> Tensor
    <<: *tile
    shape: "[times] + x.shape"
    grad: contiguous(expand(x, [times] + x.shape))

  - func: accumulate_(Tensor(a!) total, Tensor x, Tensor(b!) count) -> Tensor(a!)
    autocast: none
    kernels: {cpu: accumulate}
    grad: {total: 2 * grad * total, x: grad}

  - func: store(Tensor(a!) target, Tensor x) -> ()
    autocast: none
    kernels: {cpu: store}

  - func: product_and_sum(Tensor a, Tensor b) -> (Tensor, Tensor)
    autocast: none
    kernels: {any: product_and_sum}

  - func: diagonal(Tensor(a) x) -> Tensor(a)
    autocast: none
    require: x.ndim == 2 and x.size(0) <= x.size(1)
    kernels: {any: diagonal}

  - func: address(Tensor x) -> int
    autocast: none
    kernels: {any: address}

  - func: own_address(Tensor like) -> Tensor
    autocast: none
    dtypes: [int64]
    shape: "[1]"
    kernels: {cpu: own_address()}

  - func: jitter(Tensor x) -> Tensor
    autocast: none
    in_place: true
    composite: x + randn(x.shape, device=x.device)
    grad: {x: grad}

  - func: hidden_jitter(Tensor x) -> Tensor
    autocast: none
    kernels: {any: hidden_jitter}
    grad: {x: grad}

  - func: ramp(Tensor x) -> Tensor
    autocast: none
    in_place: true
    composite: x + arange(x.shape[0])
    grad: {x: grad}

  - func: multiply_(Tensor(a!) x, Tensor y) -> Tensor(a!)
    autocast: none
    composite: x.mul_(y)
    grad: {x: grad * y, y: grad * x}
