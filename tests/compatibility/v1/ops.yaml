# Every key, type and kind of expression of format version 1.
version: 1
namespace: first
ops:
  - func: gate(Tensor x, Tensor y, float slope=0.5, *, str mode="plain") -> Tensor
    doc: >
      `x` where it is positive and a share of it elsewhere,
      times `y`.
    autocast: promote
    dtypes: [float32, bfloat16]
    require: slope >= 0
    let:
      leaky: where(x > 0, x, slope * x)
    pointwise: leaky * y if mode == "plain" else relu(x) * y
    test:
      samples: gate(randn([3, 4]), uniform(-1, 1, [4]), slope=0.25)
      reference: leaky_relu(x, slope) * y
      tolerance: 0.001
      skip: [gradient]

  - func: snap(Tensor x, Scalar step=1) -> Tensor
    autocast: none
    dtypes: [float32]
    in_place: false
    require: [step > 0, x < inf]
    pointwise: round(x / step) * step
    grad: {x: grad}

  - func: energy.dims(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    autocast: fp32_set_opt_dtype
    dtypes: [float32, bfloat16]
    reduce: sum(self ** 2)

  - func: spread(Tensor x, int[1] kernel_size, int[1] stride=[], int[1] padding=0) -> Tensor
    autocast: fp32
    dtypes: [float32]
    window: amax(x) - amin(x)
    grad: none

  - func: scores(Tensor q, Tensor k, float? scale=None) -> (Tensor best, Tensor all)
    autocast: lower_precision_fp
    require: q.shape[-1] == k.size(-1) and q.ndim == 2
    let:
      products: linear(q, k) * (1 / sqrt(q.shape[-1]) if scale is None else scale)
    composite: (amax(products, [-1]), products)

  - func: old_gate(Tensor x, Tensor y) -> Tensor
    autocast: banned
    instead: gate
    composite: gate(x, y)

  - func: shift(Tensor x, SymInt by=1) -> Tensor
    autocast: none
    dtypes: [float32]
    infer: shift_shape
    kernels: {cpu: shift, cuda: shift}
    grad:
      x: shift(grad, -by)

  - func: count_up(Tensor x, float start) -> Tensor
    autocast: none
    dtypes: [float32]
    in_place: true
    runs_in_place: true
    runs_when_empty: true
    folds_casts: false
    crosses_devices: false
    shape: x.shape
    kernels: {cpu: "count_up(start)"}

  - func: first_row(Tensor(a) self) -> Tensor(a)
    autocast: none
    dtypes: all
    kernels: {any: first_row}

  - func: >-
      count_given(Tensor(a!) target, Tensor[] others, Tensor? extra=None, int[] sizes=[1, 2],
      float[] weights=[], Dimname? name=None, Dimname[] names=[], Device? device=None,
      ScalarType kind=float32, MemoryFormat format=channels_last) -> int
    autocast: none
    kernels: {any: "count_given(others, extra, sizes)"}
