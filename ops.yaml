# Every built-in op. docs/schema.md describes the format.
version: 1
namespace: opsmith
ops:
  # ---- Create ----------------------------------------------------------------------------------

  - func: empty(int[] size, *, ScalarType? dtype=None, Device? device=None, MemoryFormat? memory_format=None) -> Tensor
    doc: A tensor whose values are whatever its memory held.
    autocast: none
    dtypes: all
    kernels: {any: empty}

  - func: zeros(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of zeros.
    autocast: none
    dtypes: all
    composite: full(size, 0.0, dtype=dtype, device=device)

  - func: full(int[] size, Scalar fill_value, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor filled with one value, whose kind gives the dtype unless `dtype` does.
    autocast: none
    dtypes: all
    infer: full(size, fill_value, dtype)
    kernels: {cpu: fill(fill_value)}

  - func: randn(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Samples of the standard normal distribution.
    autocast: none
    infer: random(size, dtype)
    kernels: {cpu: randn()}

  # ---- View and copy ---------------------------------------------------------------------------

  - func: to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
    doc: "`self` in another dtype, or `self` itself if nothing has to change and `copy` is false."
    autocast: none
    dtypes: all
    kernels: {any: "to(self, self.device, dtype, copy, memory_format)"}

  - func: to.device(Tensor(a) self, Device device, ScalarType? dtype=None, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
    doc: "`self` on another device, and in another dtype if one is given."
    autocast: none
    dtypes: all
    kernels: {any: "to(self, device, self.dtype if dtype is None else dtype, copy, memory_format)"}

  - func: to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
    doc: "`self` with the device and dtype of `other`."
    autocast: none
    dtypes: all
    kernels: {any: "to(self, other.device, other.dtype, copy, memory_format)"}

  - func: view(Tensor(a) self, int[] size) -> Tensor(a)
    doc: The same elements under other sizes, one of which may be -1. It never copies.
    autocast: none
    dtypes: all
    kernels: {any: view}

  - func: reshape(Tensor(a) self, int[] shape) -> Tensor(a)
    doc: Like `view`, but it copies when the strides allow no view.
    autocast: none
    dtypes: all
    kernels: {any: reshape}

  - func: transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)
    doc: A view with two dimensions swapped.
    autocast: none
    dtypes: all
    kernels: {any: transpose}

  - func: slice.Tensor(Tensor(a) self, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor(a)
    doc: A view of every `step`-th element from `start` up to `end` along `dim`.
    autocast: none
    dtypes: all
    kernels: {any: slice}

  - func: select.int(Tensor(a) self, int dim, int index) -> Tensor(a)
    doc: A view of the elements at `index` along `dim`, without that dimension.
    autocast: none
    dtypes: all
    kernels: {any: select}

  - func: unsqueeze(Tensor(a) self, int dim) -> Tensor(a)
    doc: A view with a new dimension of size 1 at `dim`.
    autocast: none
    dtypes: all
    kernels: {any: unsqueeze}

  - func: contiguous(Tensor(a) self, *, MemoryFormat memory_format=contiguous_format) -> Tensor(a)
    doc: "`self` if it is packed in that format, and otherwise a copy that is."
    autocast: none
    dtypes: all
    kernels: {any: contiguous}

  - func: copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
    doc: Writes `src` into `self`, broadcasting, casting and crossing devices as needed.
    autocast: none
    dtypes: all
    cross_device: true
    infer: copy(self, src)
    kernels: {cpu: "copy(self, src)"}

  - func: cat(Tensor[] tensors, int dim=0) -> Tensor
    doc: The tensors joined along `dim`, in their promoted dtype.
    autocast: promote
    dtypes: all
    folds_casts: true
    infer: cat
    kernels: {cpu: cat}

  - func: cat.names(Tensor[] tensors, Dimname dim) -> Tensor
    doc: The tensors joined along the dimension that has this name in the first.
    autocast: promote
    dtypes: all
    composite: cat(tensors, tensors[0].position(dim))

  # ---- Arithmetic ------------------------------------------------------------------------------

  - func: add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: "`self` plus `alpha` times `other`."
    <<: &add
      autocast: none
      dtypes: all
      operator: "+"
      pointwise: self + alpha * other

  - func: add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
    doc: "`self` plus `alpha` times a number."
    <<: *add

  - func: add.Scalar_Tensor(Scalar self, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: A number plus `alpha` times `other`.
    <<: *add

  - func: sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: "`self` minus `alpha` times `other`."
    <<: &sub
      autocast: none
      dtypes: numeric
      operator: "-"
      pointwise: self - alpha * other

  - func: sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
    doc: "`self` minus `alpha` times a number."
    <<: *sub

  - func: sub.Scalar_Tensor(Scalar self, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: A number minus `alpha` times `other`.
    <<: *sub

  - func: mul.Tensor(Tensor self, Tensor other) -> Tensor
    doc: The product of each pair of elements.
    <<: &mul
      autocast: none
      dtypes: all
      operator: "*"
      pointwise: self * other

  - func: mul.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Each element times a number.
    <<: *mul

  - func: mul.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
    doc: A number times each element.
    <<: *mul

  - func: div.Tensor(Tensor self, Tensor other) -> Tensor
    doc: The true quotient of each pair of elements.
    <<: &div
      autocast: none
      dtypes: all
      operator: /
      pointwise: self / other

  - func: div.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Each element divided by a number.
    <<: *div

  - func: div.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
    doc: A number divided by each element.
    <<: *div

  - func: div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor
    doc: The quotient, rounded towards zero ("trunc"), down ("floor") or not at all (None).
    <<: &div_rounded
      autocast: none
      dtypes: numeric
      require: rounding_mode in (None, "trunc", "floor")
      pointwise: >-
        self / other if rounding_mode is None else
        self // other if rounding_mode == "floor" else
        trunc_divide(self, other)

  - func: div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor
    doc: Each element divided by a number, rounded as `rounding_mode` says.
    <<: *div_rounded

  - func: neg(Tensor self) -> Tensor
    doc: Each element with its sign flipped.
    autocast: none
    dtypes: numeric
    operator: "-"
    pointwise: -self

  - func: pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor
    doc: Each element to the power of its exponent.
    <<: &pow
      autocast: fp32
      dtypes: numeric
      operator: "**"
      pointwise: self ** exponent

  - func: pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor
    doc: Each element to one power. Integers have no negative integer powers.
    <<: *pow
    require: exponent >= 0 or exponent.is_floating or self.is_floating
    pointwise: >-
      self ** 2 if exponent == 2 else
      self ** 3 if exponent == 3 else
      sqrt(self) if exponent == 0.5 else
      rsqrt(self) if exponent == -0.5 else
      1 / self if exponent == -1 else
      self ** exponent

  - func: pow.Scalar(Scalar self, Tensor exponent) -> Tensor
    doc: A number to the power of each element.
    <<: *pow

  - func: addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
    doc: "`self` plus `value` times the product of the other two."
    autocast: promote
    dtypes: numeric
    pointwise: self + value * tensor1 * tensor2

  - func: where.self(Tensor condition, Tensor self, Tensor other) -> Tensor
    doc: "`self` where `condition` holds, and `other` elsewhere."
    <<: &where
      autocast: none
      dtypes: all
      pointwise: where(condition, self, other)

  - func: where.ScalarSelf(Tensor condition, Scalar self, Tensor other) -> Tensor
    doc: A number where `condition` holds, and `other` elsewhere.
    <<: *where

  - func: where.ScalarOther(Tensor condition, Tensor self, Scalar other) -> Tensor
    doc: "`self` where `condition` holds, and a number elsewhere."
    <<: *where

  - func: where.Scalar(Tensor condition, Scalar self, Scalar other) -> Tensor
    doc: One number where `condition` holds, and another elsewhere.
    <<: *where

  # ---- Mathematical functions ------------------------------------------------------------------

  - func: exp(Tensor self) -> Tensor
    doc: The exponential of each element.
    autocast: fp32
    dtypes: all
    pointwise: exp(self)

  - func: log(Tensor self) -> Tensor
    doc: The natural logarithm of each element.
    autocast: fp32
    dtypes: all
    pointwise: log(self)

  - func: sqrt(Tensor self) -> Tensor
    doc: The square root of each element.
    autocast: none
    dtypes: all
    pointwise: sqrt(self)

  - func: sin(Tensor self) -> Tensor
    doc: The sine of each element.
    autocast: none
    dtypes: all
    pointwise: sin(self)

  - func: cosh(Tensor self) -> Tensor
    doc: The hyperbolic cosine of each element.
    autocast: fp32
    dtypes: all
    pointwise: cosh(self)

  - func: tanh(Tensor self) -> Tensor
    doc: The hyperbolic tangent of each element.
    autocast: none
    dtypes: all
    pointwise: tanh(self)

  - func: atan2(Tensor self, Tensor other) -> Tensor
    doc: The angle of each point (`other`, `self`), from -pi to pi.
    autocast: promote
    dtypes: all
    pointwise: atan2(self, other)

  # ---- Activations -----------------------------------------------------------------------------

  - func: sigmoid(Tensor self) -> Tensor
    doc: The logistic function, `1 / (1 + exp(-x))`.
    autocast: none
    dtypes: all
    pointwise: sigmoid(self)

  - func: relu(Tensor self) -> Tensor
    doc: Each element, or 0 in place of a negative one.
    autocast: none
    dtypes: numeric
    pointwise: maximum(self, 0)

  - func: gelu(Tensor self, *, str approximate="none") -> Tensor
    doc: Each element times its normal cumulative probability, exact or by the "tanh" estimate.
    autocast: fp32
    require: approximate in ("none", "tanh")
    # Both forms avoid the sum `1 + f(x)`, which cancels for negative x.
    let:
      exact: 0.5 * erfc(self * -sqrt(0.5))
      estimate: sigmoid(sqrt(8 / pi) * (self + 0.044715 * self ** 3))
    pointwise: self * (estimate if approximate == "tanh" else exact)

  - func: softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
    doc: The exponentials along `dim`, scaled to sum to 1.
    autocast: set_dtype
    infer: softmax
    kernels: {cpu: "softmax(self, dim)"}

  - func: softmax.Dimname(Tensor self, Dimname dim, *, ScalarType? dtype=None) -> Tensor
    doc: The softmax along a named dimension.
    autocast: set_dtype
    composite: softmax(self, self.position(dim), dtype)

  # ---- Reduce ----------------------------------------------------------------------------------

  - func: sum(Tensor self, *, ScalarType? dtype=None) -> Tensor
    doc: The sum of all elements. Integers and bools sum to int64.
    <<: &sum
      autocast: set_dtype
      dtypes: all
      reduce: sum(self)

  - func: sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The sums over `dim`.
    <<: *sum

  - func: sum.dim_DimnameList(Tensor self, Dimname[1] dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The sums over named dimensions.
    <<: *sum

  - func: mean(Tensor self, *, ScalarType? dtype=None) -> Tensor
    doc: The mean of all elements.
    autocast: none
    reduce: mean(self)

  - func: mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The means over `dim`.
    autocast: none
    reduce: mean(self)

  - func: norm.Scalar(Tensor self, Scalar p=2) -> Tensor
    doc: The `p`-norm of all elements.
    autocast: append_dtype
    composite: norm(self, p, [], False, dtype=self.dtype)

  - func: norm.ScalarOpt_dtype(Tensor self, Scalar? p, *, ScalarType dtype) -> Tensor
    doc: The `p`-norm of all elements, cast to `dtype` first.
    autocast: none
    composite: norm(self, p, [], False, dtype=dtype)

  - func: norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False) -> Tensor
    doc: The `p`-norms over `dim`.
    autocast: append_dtype
    composite: norm(self, p, dim, keepdim, dtype=self.dtype)

  - func: norm.ScalarOpt_dim_dtype(Tensor self, Scalar? p, int[1] dim, bool keepdim=False, *, ScalarType dtype) -> Tensor
    doc: The `p`-norms over `dim` in `dtype`. None stands for 2, and 0 counts the elements that are not 0.
    autocast: none
    reduce: >-
      sqrt(sum(self ** 2)) if p is None or p == 2 else
      sum(abs(self)) if p == 1 else
      sum(where(self != 0, 1.0, 0.0)) if p == 0 else
      amax(abs(self)) if p == inf else
      amin(abs(self)) if p == -inf else
      sum(abs(self) ** p) ** (1 / p)

  - func: norm.names_ScalarOpt_dim(Tensor self, Scalar? p, Dimname[1] dim, bool keepdim=False) -> Tensor
    doc: The `p`-norms over named dimensions.
    autocast: append_dtype
    composite: norm(self, p, dim, keepdim, dtype=self.dtype)

  - func: norm.names_ScalarOpt_dim_dtype(Tensor self, Scalar? p, Dimname[1] dim, bool keepdim=False, *, ScalarType dtype) -> Tensor
    doc: The `p`-norms over named dimensions, in `dtype`.
    autocast: none
    composite: norm(self, p, self.positions(dim), keepdim, dtype=dtype)

  # ---- Matrix products -------------------------------------------------------------------------

  - func: mm(Tensor self, Tensor mat2) -> Tensor
    doc: The product of two matrices.
    autocast: fp16
    dtypes: numeric
    operator: "@"
    infer: mm
    kernels: {cpu: mm}

  - func: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * self + alpha * (mat1 @ mat2)`. If `beta` is 0, `self` is not read."
    autocast: fp16
    dtypes: numeric
    inplace: true
    infer: addmm
    kernels: {cpu: addmm}

  - func: linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor
    doc: The last dimension of `input` times the transpose of `weight`, plus `bias`.
    autocast: fp16
    dtypes: numeric
    infer: linear
    kernels: {cpu: linear}

  # ---- Normalisation ---------------------------------------------------------------------------

  - func: layer_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True) -> Tensor
    doc: Brings the last dimensions to mean 0 and variance 1, then scales by `weight` and adds `bias`.
    autocast: fp32
    folds_casts: true
    infer: layer_norm(input, normalized_shape, weight, bias)
    kernels: {cpu: "layer_norm(input, normalized_shape, weight, bias, eps)"}

  # ---- Losses ----------------------------------------------------------------------------------

  - func: mse_loss(Tensor self, Tensor target, int reduction=1) -> Tensor
    doc: The squared differences.
    autocast: fp32
    pointwise: (self - target) ** 2

  - func: binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, int reduction=1) -> Tensor
    doc: The cross entropy between `sigmoid(self)` and `target`, without overflow for any logit.
    autocast: fp32
    require: self.shape == target.shape
    # -log(sigmoid(x)) and -log(1 - sigmoid(x)) share their tail, and neither cancels in this form.
    let:
      tail: log1p(exp(-abs(self)))
      positive: target * (maximum(-self, 0) + tail)
      negative: (1 - target) * (maximum(self, 0) + tail)
      loss: negative + (positive if pos_weight is None else pos_weight * positive)
    pointwise: loss if weight is None else weight * loss

  - func: binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1) -> Tensor
    doc: The cross entropy between the probabilities `self` and `target`, with each logarithm kept above -100.
    autocast: banned
    instead: binary_cross_entropy_with_logits
    require:
      - self.shape == target.shape
      - 0 <= self <= 1
      - 0 <= target <= 1
    let:
      loss: (target - 1) * maximum(log1p(-self), -100) - target * maximum(log(self), -100)
    pointwise: loss if weight is None else weight * loss
