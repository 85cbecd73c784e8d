# Uses every part of the format; test_library.py checks what it computes.
version: 1
namespace: features
ops:
  - func: swiglu(Tensor gate, Tensor up) -> Tensor
    autocast: promote
    pointwise: gate * sigmoid(gate) * up

  - func: gated(Tensor x, Tensor? gate=None, *, str approximate="none", float scale=1.0) -> Tensor
    autocast: fp32
    let:
      scaled: scale * relu(relu(x) - 1)
    pointwise: gelu(scaled, approximate=approximate) if gate is None else swiglu(gate, scaled)

  - func: between(Tensor x, Scalar low, Scalar high, Tensor keep) -> Tensor
    autocast: none
    dtypes: numeric
    pointwise: (low <= x < high) & ~keep

  - func: above(Tensor x, float limit) -> Tensor
    autocast: none
    dtypes: integer
    pointwise: x > limit * 2

  - func: quotient(Tensor a, Tensor b, bool guarded=False) -> Tensor
    autocast: none
    dtypes: numeric
    pointwise: where(b != 0, a // b, -1) if guarded else a // b + a % 3

  - func: bits(Tensor a, Tensor b) -> Tensor
    autocast: none
    dtypes: integer
    pointwise: (a & b) | (~a ^ 5)

  - func: keep_odd(Tensor x, Tensor skip) -> Tensor
    autocast: none
    dtypes: all
    pointwise: where(~skip & (x & 1 == 1), x, 0)

  - func: neither(Tensor a, Tensor b) -> Tensor
    autocast: none
    pointwise: ~(a | b)

  - func: additive_mask(Tensor keep) -> Tensor
    autocast: none
    dtypes: [float64]
    pointwise: where(keep, 0.0, -inf)

  - func: count_false(Tensor mask) -> Tensor
    autocast: none
    reduce: sum(~mask)

  - func: unpadded(Tensor x, Tensor ids, Scalar pad, Tensor? weight=None, int n=0) -> Tensor
    autocast: none
    dtypes: numeric
    require: weight is None or weight >= 0
    pointwise: where((ids != pad) & (x > 0.5), x.abs(), n % 7)

  - func: log_ratio(Tensor p, Tensor q, float eps=0.0, int reduction=1) -> Tensor
    autocast: fp32
    require:
      - eps >= 0
      - q + eps > 0
    pointwise: log(p / (q + eps))

  - func: unsafe(Tensor x) -> Tensor
    autocast: banned
    instead: log_ratio
    dtypes: [float32]
    pointwise: x * x.shape[-1] + pi

  - func: rms(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    autocast: set_dtype
    reduce: sqrt(mean(self * self))

  - func: weighted_mean(Tensor x, Tensor weight, int dim=-1) -> Tensor
    autocast: promote
    reduce: sum(x * weight) / sum(weight)

  - func: spread(Tensor x, Dimname dim) -> Tensor
    autocast: none
    dtypes: numeric
    reduce: amax(x) - amin(x)

  - func: count_above(Tensor x, Scalar limit) -> Tensor
    autocast: none
    reduce: sum(x > limit + 0.0)

  - func: any_nan(Tensor x, int? dim=None) -> Tensor
    autocast: none
    reduce: amax(isnan(x))

  - func: product(Tensor x) -> Tensor
    autocast: append_dtype
    dtypes: numeric
    reduce: prod(x)

  - func: product.dtype(Tensor x, *, ScalarType dtype) -> Tensor
    autocast: none
    dtypes: numeric
    reduce: prod(x)

  - func: mlp(Tensor x, Tensor w1, Tensor w2, Tensor? bias=None) -> Tensor
    autocast: fp16
    composite: linear(gelu(linear(x, w1, bias)), w2)

  - func: attend(Tensor q, Tensor k, float? scale=None) -> (Tensor weights, Tensor scores)
    autocast: none
    require: q.shape[-1] == k.shape[-1]
    let:
      rows: q.reshape([q.numel // q.size(-1), -1])
      scores: (rows @ transpose(k, 0, 1)) * (1 / sqrt(q.shape[-1]) if scale is None else scale)
    composite: (softmax(scores, -1).view(q.shape[:-1] + [k.shape[0]]), -scores)

  - func: rest(Tensor[] parts, int[] size=[-1]) -> Tensor
    autocast: promote
    composite: reshape(cat(parts[1:] if len(parts) > 1 else [parts[0], parts[0]]), size)

  - func: best(Tensor x, int k) -> Tensor
    autocast: none
    composite: topk(cat((x, x)), min(k, 2 * x.shape[0])).indices

  - func: halve_(Tensor(a!) self) -> Tensor(a!)
    autocast: fp16
    composite: mul_(self, 0.5)

  - func: exp(Tensor x) -> Tensor
    doc: A user's op may wrap the built-in one of its name.
    autocast: none
    composite: 2 - exp(x)

  - func: shift(Tensor x, Tensor(a!) calls, int by=1) -> (Tensor, Tensor)
    autocast: fp32
    dtypes: [float32]
    infer: two_like(x)
    kernels: {cpu: shift, cuda: shift}

  - func: iota(int n, *, Device? device=None) -> Tensor
    autocast: none
    shape: "[2 * n]"
    kernels: {cpu: iota()}

  - func: halves(Tensor(a -> *) x) -> Tensor(a)[]
    autocast: none
    kernels: {any: halves}

  - func: awkward(Tensor new, str call="a \"*/\" \\ {{ 7 * 7 }} ??/ é", SymInt[2] M=3, float[]? errno=None, ScalarType op=bfloat16) -> (bool, int, float)
    doc: |
      Ends */ a comment, """ a docstring and <b>markup</b>, {% raw %} {{ 7 * 7 }} é
      #error and goes on \
    autocast: none
    composite: >-
      (call == "a \"*/\" \\ {{ 7 * 7 }} ??/ é" and op == bfloat16, M[1] % new.ndim,
       -1 if errno is None else errno[0])
