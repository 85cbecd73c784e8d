# Every built-in op. docs/schema.md describes the format.
version: 1
namespace: opsmith
ops:
  # ---- Create ------------------------------------------------------------------------------------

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

  - func: ones(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of ones.
    autocast: none
    dtypes: all
    composite: full(size, 1.0, dtype=dtype, device=device)

  - func: full(int[] size, Scalar fill_value, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor filled with one value, whose kind gives the dtype unless `dtype` does.
    autocast: none
    dtypes: all
    infer: full(size, fill_value, dtype)
    kernels: {cpu: fill(fill_value), cuda: fill(fill_value)}

  - func: empty_like(Tensor self, *, ScalarType? dtype=None, Device? device=None, MemoryFormat? memory_format=None) -> Tensor
    doc: An uninitialised tensor with the sizes of `self`, and by default its dtype, device and memory order.
    autocast: none
    dtypes: all
    kernels: {any: empty_like}
    grad: none

  - func: zeros_like(Tensor self, *, ScalarType? dtype=None, Device? device=None, MemoryFormat? memory_format=None) -> Tensor
    doc: Zeros, laid out as `empty_like` would.
    autocast: none
    dtypes: all
    composite: full_like(self, 0, dtype=dtype, device=device, memory_format=memory_format)
    grad: none

  - func: ones_like(Tensor self, *, ScalarType? dtype=None, Device? device=None, MemoryFormat? memory_format=None) -> Tensor
    doc: Ones, laid out as `empty_like` would.
    autocast: none
    dtypes: all
    composite: full_like(self, 1, dtype=dtype, device=device, memory_format=memory_format)
    grad: none

  - func: full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Device? device=None, MemoryFormat? memory_format=None) -> Tensor
    doc: One value, laid out as `empty_like` would.
    autocast: none
    dtypes: all
    composite: fill_(empty_like(self, dtype=dtype, device=device, memory_format=memory_format), fill_value)
    grad: none

  - func: randn(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Samples of the standard normal distribution.
    autocast: none
    infer: random(size, dtype)
    kernels: {cpu: randn(), cuda: randn()}

  # ---- Ranges and random numbers -----------------------------------------------------------------

  - func: arange(Scalar end, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The whole numbers from 0 up to but not including `end`.
    autocast: none
    dtypes: numeric
    composite: arange(0, end, 1, dtype=dtype, device=device)

  - func: arange.start(Scalar start, Scalar end, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The numbers from `start` up to but not including `end`, 1 apart.
    autocast: none
    dtypes: numeric
    composite: arange(start, end, 1, dtype=dtype, device=device)

  - func: arange.start_step(Scalar start, Scalar end, Scalar step, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The numbers `start + i * step` that come before `end`; an integer `dtype` truncates `start` and `step`.
    autocast: none
    dtypes: numeric
    infer: arange(start, end, step, dtype)
    kernels: {cpu: "arange(start, step)", cuda: "arange(start, step)"}

  - func: eye(int n, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The identity matrix with `n` rows.
    autocast: none
    dtypes: all
    composite: eye(n, n, dtype=dtype, device=device)

  - func: eye.m(int n, int m, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A matrix of `n` rows and `m` columns, with ones on its diagonal and zeros elsewhere.
    autocast: none
    dtypes: all
    require: [n >= 0, m >= 0]
    kernels: {any: eye}

  - func: rand(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Uniform samples from 0 up to but not including 1.
    autocast: none
    infer: random(size, dtype)
    kernels: {cpu: rand(), cuda: rand()}

  - func: randint(int high, int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Uniform whole numbers from 0 up to but not including `high`, as int64 by default.
    autocast: none
    dtypes: all
    composite: randint(0, high, size, dtype=dtype, device=device)

  - func: randint.low(int low, int high, int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Uniform whole numbers from `low` up to but not including `high`, as int64 by default.
    autocast: none
    dtypes: all
    infer: randint(low, high, size, dtype)
    kernels: {cpu: "randint(low, high)", cuda: "randint(low, high)"}

  - func: dropout(Tensor input, float p, bool train) -> Tensor
    doc: If `train`, each element times 0 with probability `p` and else times `1 / (1 - p)`; if not, `input` itself.
    autocast: none
    in_place: true
    require: 0 <= p <= 1
    composite: >-
      _dropout(input, rand(input.shape, device=input.device) >= p, 1 / (1 - p) if p < 1 else 0.0)
      if train and p > 0 else input

  - func: _dropout(Tensor input, Tensor keep, float scale) -> Tensor
    doc: The part of `dropout` that follows the drawing of its mask.
    autocast: none
    in_place: false
    pointwise: input * where(keep, scale, 0)

  # ---- View and copy -----------------------------------------------------------------------------

  - func: to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
    doc: "`self` in another dtype, or `self` itself if nothing has to change and `copy` is false."
    autocast: none
    dtypes: all
    kernels: {any: "to(self, self.device, dtype, copy, memory_format)"}
    grad: {self: grad}

  - func: to.device(Tensor(a) self, Device device, ScalarType? dtype=None, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
    doc: "`self` on another device, and in another dtype if one is given."
    autocast: none
    dtypes: all
    kernels: {any: "to(self, device, self.dtype if dtype is None else dtype, copy, memory_format)"}
    grad: {self: grad}

  - func: to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
    doc: "`self` with the device and dtype of `other`."
    autocast: none
    dtypes: all
    kernels: {any: "to(self, other.device, other.dtype, copy, memory_format)"}
    grad: {self: grad, other: none}

  - func: view(Tensor(a) self, int[] size) -> Tensor(a)
    doc: The same elements under other sizes, one of which may be -1. It never copies.
    autocast: none
    dtypes: all
    kernels: {any: view}
    grad: {self: "reshape(grad, self.shape)"}

  - func: reshape(Tensor(a) self, int[] shape) -> Tensor(a)
    doc: Like `view`, but it copies when the strides allow no view.
    autocast: none
    dtypes: all
    kernels: {any: reshape}
    grad: {self: "reshape(grad, self.shape)"}

  - func: transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)
    doc: A view with two dimensions swapped.
    autocast: none
    dtypes: all
    kernels: {any: transpose}
    grad: {self: "transpose(grad, dim0, dim1)"}

  - func: slice.Tensor(Tensor(a) self, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor(a)
    doc: A view of every `step`-th element from `start` up to `end` along `dim`.
    autocast: none
    dtypes: all
    kernels: {any: slice}
    grad: {self: "_slice_backward(grad, self.shape, dim, start, end, step)"}

  - func: _slice_backward(Tensor grad, int[] size, int dim, int? start, int? end, int step) -> Tensor
    doc: Zeros of `size`, whose slice is `grad`.
    autocast: none
    kernels: {any: slice_backward}

  - func: _reverse(Tensor(a) self, int dim) -> Tensor(a)
    doc: A view with `dim` backwards, for Python's negative steps.
    autocast: none
    dtypes: all
    kernels: {any: reverse}
    grad: {self: "_reverse(grad, dim)"}

  - func: select.int(Tensor(a) self, int dim, int index) -> Tensor(a)
    doc: A view of the elements at `index` along `dim`, without that dimension.
    autocast: none
    dtypes: all
    kernels: {any: select}
    grad:
      self: _slice_backward(unsqueeze(grad, dim), self.shape, dim, index, None, self.size(dim))

  - func: unsqueeze(Tensor(a) self, int dim) -> Tensor(a)
    doc: A view with a new dimension of size 1 at `dim`.
    autocast: none
    dtypes: all
    kernels: {any: unsqueeze}
    grad: {self: "reshape(grad, self.shape)"}

  - func: squeeze(Tensor(a) self) -> Tensor(a)
    doc: A view without the dimensions of size 1.
    autocast: none
    dtypes: all
    kernels: {any: squeeze}
    grad: {self: "reshape(grad, self.shape)"}

  - func: squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)
    doc: A view without `dim`, if its size is 1.
    autocast: none
    dtypes: all
    kernels: {any: "squeeze(self, [dim])"}
    grad: {self: "reshape(grad, self.shape)"}

  - func: squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)
    doc: A view without those of `dim` whose size is 1.
    autocast: none
    dtypes: all
    kernels: {any: squeeze}
    grad: {self: "reshape(grad, self.shape)"}

  - func: flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)
    doc: Merges the dimensions from `start_dim` to `end_dim`. It copies only if it must.
    autocast: none
    dtypes: all
    kernels: {any: flatten}
    grad: {self: "reshape(grad, self.shape)"}

  - func: permute(Tensor(a) self, int[] dims) -> Tensor(a)
    doc: A view with the dimensions in the order `dims`.
    autocast: none
    dtypes: all
    kernels: {any: permute}
    grad: {self: "_permute_backward(grad, dims)"}

  - func: _permute_backward(Tensor(a) grad, int[] dims) -> Tensor(a)
    doc: Undoes `permute`.
    autocast: none
    kernels: {any: permute_backward}

  - func: expand(Tensor(a) self, int[] size, *, bool implicit=False) -> Tensor(a)
    doc: A view that repeats dimensions of size 1, and may add leading ones. -1 keeps a size.
    autocast: none
    dtypes: all
    kernels: {any: "expand(self, size)"}
    grad: {self: grad}

  - func: split.Tensor(Tensor(a -> *) self, int split_size, int dim=0) -> Tensor(a)[]
    doc: Views of `split_size` elements along `dim`. The last may be shorter.
    autocast: none
    dtypes: all
    kernels: {any: split}
    grad: {self: "cat(grad, dim)"}

  - func: split.sizes(Tensor(a -> *) self, int[] split_size, int dim=0) -> Tensor(a)[]
    doc: Views of these sizes along `dim`, which they must cover.
    autocast: none
    dtypes: all
    kernels: {any: split}
    grad: {self: "cat(grad, dim)"}

  - func: chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]
    doc: At most `chunks` views of equal size along `dim`. The last may be shorter.
    autocast: none
    dtypes: all
    kernels: {any: chunk}
    grad: {self: "cat(grad, dim)"}

  - func: unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]
    doc: A view for each index along `dim`, without that dimension.
    autocast: none
    dtypes: all
    kernels: {any: unbind}
    grad: {self: "stack(grad, dim)"}

  - func: contiguous(Tensor(a) self, *, MemoryFormat memory_format=contiguous_format) -> Tensor(a)
    doc: "`self` if it is packed in that format, and otherwise a copy that is."
    autocast: none
    dtypes: all
    kernels: {any: contiguous}
    grad: {self: grad}

  - func: copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
    doc: Writes `src` into `self`, broadcasting, casting and crossing devices as needed.
    autocast: none
    dtypes: all
    crosses_devices: true
    infer: copy(self, src)
    kernels: {cpu: "copy(self, src)", cuda: "copy(self, src, non_blocking)"}
    grad: {self: 0, src: grad}

  - func: clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor
    doc: A copy, by default in the same memory order.
    autocast: none
    dtypes: all
    composite: to(self, self.dtype, copy=True, memory_format=memory_format)

  - func: detach(Tensor(a) self) -> Tensor(a)
    doc: The same elements, without a copy, as a tensor that does not require grad.
    autocast: none
    dtypes: all
    kernels: {any: detach}
    grad: none

  - func: fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)
    doc: Sets every element to a number.
    autocast: none
    dtypes: all
    infer: fill
    kernels: {cpu: fill, cuda: fill}
    grad: {self: 0}

  - func: fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)
    doc: Sets every element to the value of a 0-d tensor.
    autocast: none
    dtypes: all
    require: value.ndim == 0
    composite: copy_(self, value)

  - func: flip(Tensor self, int[] dims) -> Tensor
    doc: A copy in which `dims` run backwards.
    autocast: none
    dtypes: all
    kernels: {any: flip}
    grad: {self: "flip(grad, dims)"}

  - func: repeat(Tensor self, int[] repeats) -> Tensor
    doc: A copy that tiles `self` so many times along each dimension.
    autocast: none
    dtypes: all
    kernels: {any: repeat}
    grad: {self: "_repeat_backward(grad, self.shape, repeats)"}

  - func: _repeat_backward(Tensor grad, int[] size, int[] repeats) -> Tensor
    doc: The sum of the tiles of `size` in `grad`.
    autocast: none
    kernels: {any: repeat_backward}

  - func: cat(Tensor[] tensors, int dim=0) -> Tensor
    doc: The tensors joined along `dim`, in their promoted dtype.
    autocast: promote
    dtypes: all
    folds_casts: true
    infer: cat
    kernels: {cpu: cat, cuda: cat}
    grad: {tensors: "_cat_backward(grad, tensors.meta, dim)"}

  - func: _cat_backward(Tensor(a -> *) grad, Tensor[] parts, int dim) -> Tensor(a)[]
    doc: Cuts `grad` into views of the sizes of `parts`.
    autocast: none
    kernels: {any: cat_backward}

  - func: cat.names(Tensor[] tensors, Dimname dim) -> Tensor
    doc: The tensors joined along the dimension that has this name in the first.
    autocast: promote
    dtypes: all
    composite: cat(tensors, tensors[0].position(dim))

  - func: _cat(Tensor[] tensors, int dim=0) -> Tensor
    doc: The same as `cat`.
    autocast: promote
    dtypes: all
    composite: cat(tensors, dim)

  - func: stack(Tensor[] tensors, int dim=0) -> Tensor
    doc: Tensors of the same sizes, joined along a new dimension.
    autocast: promote
    dtypes: all
    kernels: {any: stack}

  # ---- Index -------------------------------------------------------------------------------------

  - func: embedding(Tensor weight, Tensor indices, int padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor
    doc: The row of `weight` for each of `indices`; the other arguments do not change the result.
    autocast: none
    dtypes: all
    runs_when_empty: true
    infer: embedding(weight, indices)
    kernels: {cpu: "embedding(weight, indices)", cuda: "embedding(weight, indices)"}
    grad: {weight: "_embedding_backward(grad, weight.shape, indices, padding_idx, scale_grad_by_freq)"}

  - func: _embedding_backward(Tensor grad, int[] size, Tensor indices, int padding_idx, bool scale_grad_by_freq) -> Tensor
    doc: The gradient of `embedding` for a table of `size`.
    autocast: none
    kernels: {any: embedding_backward}

  - func: index_select(Tensor self, int dim, Tensor index) -> Tensor
    doc: The slices along `dim` that `index` lists.
    autocast: none
    dtypes: all
    runs_when_empty: true
    infer: index_select
    kernels: {cpu: index_select, cuda: index_select}
    grad: {self: "_index_select_backward(grad, self.shape, dim, index)"}

  - func: _index_select_backward(Tensor grad, int[] size, int dim, Tensor index) -> Tensor
    doc: The gradient of `index_select` for a tensor of `size`.
    autocast: none
    kernels: {any: index_select_backward}

  - func: gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor
    doc: For each element of `index`, the element of `self` at that position along `dim` and at the same place otherwise.
    autocast: none
    dtypes: all
    infer: gather(self, dim, index)
    kernels: {cpu: "gather(self, dim, index)", cuda: "gather(self, dim, index)"}
    grad: {self: "_gather_backward(grad, self.shape, dim, index)"}

  - func: _gather_backward(Tensor grad, int[] size, int dim, Tensor index) -> Tensor
    doc: The gradient of `gather` for a tensor of `size`.
    autocast: none
    kernels: {any: gather_backward}

  - func: repeat_interleave.Tensor(Tensor repeats, *, int? output_size=None) -> Tensor
    doc: Each position `i`, `repeats[i]` times over; on `meta` it needs `output_size`.
    autocast: none
    dtypes: [int32, int64]
    kernels: {any: repeat_positions}
    grad: none

  - func: _repeat_interleave(Tensor repeats, int output_size) -> Tensor
    doc: The `repeat_interleave` of counts alone, whose total is known.
    autocast: none
    dtypes: [int64]
    runs_when_empty: true
    require: repeats.ndim == 1
    shape: "[output_size]"
    kernels: {cpu: repeated_positions(repeats), cuda: repeated_positions(repeats)}
    grad: none

  - func: repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, int? output_size=None) -> Tensor
    doc: Each slice along `dim`, or each element, as many times over as `repeats` says; on `meta` it needs `output_size`.
    autocast: none
    dtypes: all
    kernels: {any: repeat_slices}

  - func: repeat_interleave.self_int(Tensor self, int repeats, int? dim=None, *, int? output_size=None) -> Tensor
    doc: Each slice along `dim`, or each element, `repeats` times over.
    autocast: none
    dtypes: all
    require: repeats >= 0
    kernels: {any: repeat_slices_evenly}
    grad:
      self: >-
        reshape(sum(reshape(grad, [self.numel, repeats]), 1), self.shape) if dim is None else
        sum(reshape(grad, self.shape[:dim % self.ndim + 1] + [repeats] + self.shape[dim % self.ndim + 1:]), dim % self.ndim + 1)

  - func: tril(Tensor self, int diagonal=0) -> Tensor
    doc: Each matrix, with zeros above the diagonal that lies `diagonal` places over the main one.
    autocast: none
    dtypes: all
    in_place: true
    infer: triangle(self)
    kernels: {cpu: tril, cuda: tril}
    grad: {self: "tril(grad, diagonal)"}

  - func: triu(Tensor self, int diagonal=0) -> Tensor
    doc: Each matrix, with zeros below the diagonal that lies `diagonal` places over the main one.
    autocast: none
    dtypes: all
    in_place: true
    infer: triangle(self)
    kernels: {cpu: triu, cuda: triu}
    grad: {self: "triu(grad, diagonal)"}

  # ---- Scatter -----------------------------------------------------------------------------------

  - func: scatter.src(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
    doc: "`self` with each element of `src` put at its `index` along `dim`. Of equal indices, the last wins."
    <<: &scatter
      autocast: none
      dtypes: all
      in_place: true
      runs_in_place: true
      shape: self.shape
    infer: scatter
    kernels:
      cpu: scatter(self, dim, index, src, "assign", True)
      cuda: scatter(self, dim, index, src, "assign", True)
    grad:
      self: scatter(grad, dim, index, 0)
      src: _scatter_backward(grad, src.shape, dim, index, True)

  - func: scatter.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor
    doc: "`self` with a number put at each `index` along `dim`."
    <<: *scatter
    infer: scatter_value
    kernels:
      cpu: scatter_value(self, dim, index, value, "assign")
      cuda: scatter_value(self, dim, index, value, "assign")
    grad: {self: "scatter(grad, dim, index, 0)"}

  - func: scatter.reduce(Tensor self, int dim, Tensor index, Tensor src, *, str reduce) -> Tensor
    doc: The same as `scatter_reduce`, with "add" for its "sum" and "multiply" for its "prod".
    <<: *scatter
    require: reduce in ("add", "multiply")
    infer: scatter(self, dim, index, src)
    kernels:
      cpu: scatter(self, dim, index, src, reduce, True)
      cuda: scatter(self, dim, index, src, reduce, True)
    grad:
      self, src: _scatter_reduce_backward(grad, self, dim, index, src, reduce, True)

  - func: scatter.value_reduce(Tensor self, int dim, Tensor index, Scalar value, *, str reduce) -> Tensor
    doc: "`self` with a number added or multiplied in at each `index` along `dim`."
    <<: *scatter
    require: reduce in ("add", "multiply")
    infer: scatter_value(self, dim, index, value)
    kernels: {cpu: scatter_value, cuda: scatter_value}
    grad:
      self: grad if reduce == "add" else scatter(grad, dim, index, value, reduce=reduce)

  - func: scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
    doc: "`self` with each element of `src` added at its `index` along `dim`."
    <<: *scatter
    autocast: promote
    infer: scatter
    kernels:
      cpu: scatter(self, dim, index, src, "sum", True)
      cuda: scatter(self, dim, index, src, "sum", True)
    grad:
      self: grad
      src: _scatter_backward(grad, src.shape, dim, index, False)

  - func: _scatter_backward(Tensor grad, int[] size, int dim, Tensor index, bool overwrites) -> Tensor
    doc: The gradient for a `src` of `size`, of `scatter` if it `overwrites` and else of `scatter_add`.
    autocast: none
    kernels: {any: scatter_backward}

  - func: scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True) -> Tensor
    doc: "`self` with the sum, prod, mean, amax or amin of the elements of `src` that have each `index` along `dim`, and of its own if `include_self`. A mean of integers is rounded down."
    <<: *scatter
    require: reduce in ("sum", "prod", "mean", "amax", "amin")
    infer: scatter_reduce(self, dim, index, src, reduce)
    kernels: {cpu: scatter, cuda: scatter}
    grad:
      self, src: _scatter_reduce_backward(grad, self, dim, index, src, reduce, include_self)

  - func: _scatter_reduce_backward(Tensor grad, Tensor self, int dim, Tensor index, Tensor src, str reduce, bool include_self) -> (Tensor, Tensor)
    doc: The gradients of `scatter_reduce`.
    autocast: none
    kernels: {any: scatter_reduce_backward}

  - func: slice_scatter(Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor
    doc: "`self` with `src` in place of that `slice`."
    autocast: none
    dtypes: all
    shape: self.shape
    kernels: {any: slice_scatter}
    grad:
      self: slice_scatter(grad, zeros(src.shape, dtype=grad.dtype, device=grad.device), dim, start, end, step)
      src: slice(grad, dim, start, end, step)

  - func: one_hot(Tensor self, int num_classes=-1) -> Tensor
    doc: For each class in `self`, a row of zeros with a 1 at that position. -1 classes means one more than the largest, which `meta` cannot know.
    autocast: none
    dtypes: [int64]
    require: num_classes > 0 or num_classes == -1
    kernels: {any: one_hot}
    grad: none

  - func: _one_hot(Tensor self, int num_classes) -> Tensor
    doc: "`one_hot` once the number of classes is known."
    autocast: none
    dtypes: [int64]
    require: num_classes > 0
    shape: self.shape + [num_classes]
    kernels: {cpu: one_hot(self), cuda: one_hot(self)}
    grad: none

  - func: reverse_sequence(Tensor self, Tensor lengths, int batch_dim=1, int time_dim=0) -> Tensor
    doc: Reverses the first `lengths[i]` steps along `time_dim` of each sequence `i` along `batch_dim`, as ONNX's ReverseSequence does.
    autocast: none
    dtypes: all
    shape: self.shape
    kernels: {any: reverse_sequence}
    grad: {self: "reverse_sequence(grad, lengths, batch_dim, time_dim)"}

  - func: _reversed_positions(Tensor lengths, int steps) -> Tensor
    doc: For each sequence of `reverse_sequence`, the steps in their new order.
    autocast: none
    dtypes: [int64]
    runs_when_empty: true
    require: lengths.ndim == 1
    shape: "[lengths.numel, steps]"
    kernels: {cpu: reversed_positions(lengths), cuda: reversed_positions(lengths)}
    grad: none

  # ---- Arithmetic --------------------------------------------------------------------------------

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

  - func: div.Scalar_Tensor_mode(Scalar self, Tensor other, *, str? rounding_mode) -> Tensor
    doc: A number divided by each element, rounded as `rounding_mode` says.
    <<: *div_rounded

  - func: floor_divide(Tensor self, Tensor other) -> Tensor
    doc: The quotient of each pair of elements, rounded down.
    autocast: none
    dtypes: numeric
    operator: //
    in_place: true
    composite: div(self, other, rounding_mode="floor")

  - func: floor_divide.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Each element divided by a number, rounded down.
    autocast: none
    dtypes: numeric
    operator: //
    in_place: true
    composite: div(self, other, rounding_mode="floor")

  - func: floor_divide.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
    doc: A number divided by each element, rounded down.
    autocast: none
    dtypes: numeric
    operator: //
    composite: div(self, other, rounding_mode="floor")

  - func: remainder.Tensor(Tensor self, Tensor other) -> Tensor
    doc: What is left of each division that rounds down. It has the sign of `other`.
    <<: &remainder
      autocast: none
      dtypes: numeric
      operator: "%"
      pointwise: self % other

  - func: remainder.Scalar(Tensor self, Scalar other) -> Tensor
    doc: The remainder of each element divided by a number.
    <<: *remainder

  - func: remainder.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
    doc: The remainder of a number divided by each element.
    <<: *remainder

  - func: neg(Tensor self) -> Tensor
    doc: Each element with its sign flipped.
    autocast: none
    dtypes: numeric
    operator: "-"
    pointwise: -self

  - func: abs(Tensor self) -> Tensor
    doc: The magnitude of each element.
    autocast: none
    dtypes: numeric
    operator: abs
    pointwise: abs(self)

  - func: sign(Tensor self) -> Tensor
    doc: "-1, 0 or 1, by the sign of each element."
    autocast: none
    dtypes: all
    pointwise: sign(self)

  - func: square(Tensor self) -> Tensor
    doc: Each element times itself.
    autocast: none
    dtypes: numeric
    pointwise: self * self

  - func: reciprocal(Tensor self) -> Tensor
    doc: 1 divided by each element.
    autocast: fp32
    dtypes: all
    pointwise: 1 / self

  - func: floor(Tensor self) -> Tensor
    doc: Each element rounded down.
    autocast: none
    dtypes: numeric
    pointwise: floor(self)

  - func: ceil(Tensor self) -> Tensor
    doc: Each element rounded up.
    autocast: none
    dtypes: numeric
    pointwise: ceil(self)

  - func: round(Tensor self) -> Tensor
    doc: Each element rounded to the nearest integer, and to the even one in a tie.
    autocast: none
    dtypes: numeric
    pointwise: round(self)

  - func: round.decimals(Tensor self, *, int decimals) -> Tensor
    doc: Each element rounded to so many decimal places, which may be negative.
    autocast: none
    let:
      up: 10.0 ** decimals
      down: 10.0 ** (0.0 - decimals)
    pointwise: round(self * up) / up if decimals >= 0 else round(self / down) * down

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

  - func: addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
    doc: "`self` plus `value` times the quotient of the other two."
    autocast: promote
    dtypes: numeric
    require: tensor1.is_floating or tensor2.is_floating
    pointwise: self + value * tensor1 / tensor2

  - func: lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor
    doc: The point `weight` of the way from `self` to `end`.
    <<: &lerp
      autocast: none
      # Starting from the nearer end makes the weights 0 and 1 exact.
      pointwise: where(abs(weight) < 0.5, self + weight * (end - self), end - (end - self) * (1 - weight))

  - func: lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor
    doc: The same, with a weight for each element.
    <<: *lerp

  # ---- Compare and choose ------------------------------------------------------------------------

  - func: eq.Tensor(Tensor self, Tensor other) -> Tensor
    doc: Whether each element equals its counterpart.
    <<: &eq
      autocast: none
      dtypes: all
      operator: "=="
      pointwise: self == other

  - func: eq.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Whether each element equals a number.
    <<: *eq

  - func: ne.Tensor(Tensor self, Tensor other) -> Tensor
    doc: Whether each element differs from its counterpart.
    <<: &ne
      autocast: none
      dtypes: all
      operator: "!="
      pointwise: self != other

  - func: ne.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Whether each element differs from a number.
    <<: *ne

  - func: lt.Tensor(Tensor self, Tensor other) -> Tensor
    doc: Whether each element is less than its counterpart.
    <<: &lt
      autocast: none
      dtypes: all
      operator: "<"
      pointwise: self < other

  - func: lt.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Whether each element is less than a number.
    <<: *lt

  - func: le.Tensor(Tensor self, Tensor other) -> Tensor
    doc: Whether each element is at most its counterpart.
    <<: &le
      autocast: none
      dtypes: all
      operator: "<="
      pointwise: self <= other

  - func: le.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Whether each element is at most a number.
    <<: *le

  - func: gt.Tensor(Tensor self, Tensor other) -> Tensor
    doc: Whether each element is greater than its counterpart.
    <<: &gt
      autocast: none
      dtypes: all
      operator: ">"
      pointwise: self > other

  - func: gt.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Whether each element is greater than a number.
    <<: *gt

  - func: ge.Tensor(Tensor self, Tensor other) -> Tensor
    doc: Whether each element is at least its counterpart.
    <<: &ge
      autocast: none
      dtypes: all
      operator: ">="
      pointwise: self >= other

  - func: ge.Scalar(Tensor self, Scalar other) -> Tensor
    doc: Whether each element is at least a number.
    <<: *ge

  - func: equal(Tensor self, Tensor other) -> bool
    doc: Whether the two have the same sizes and elements.
    autocast: promote
    dtypes: all
    kernels: {any: equal}

  - func: isnan(Tensor self) -> Tensor
    doc: Whether each element is NaN.
    autocast: none
    dtypes: all
    in_place: false
    pointwise: isnan(self)

  - func: isinf(Tensor self) -> Tensor
    doc: Whether each element is infinite.
    autocast: none
    dtypes: all
    in_place: false
    pointwise: isinf(self)

  - func: isfinite(Tensor self) -> Tensor
    doc: Whether each element is neither infinite nor NaN.
    autocast: none
    dtypes: all
    in_place: false
    pointwise: isfinite(self)

  - func: logical_and(Tensor self, Tensor other) -> Tensor
    doc: Whether neither element is 0.
    autocast: none
    dtypes: all
    pointwise: (self != 0) & (other != 0)

  - func: logical_or(Tensor self, Tensor other) -> Tensor
    doc: Whether either element is not 0.
    autocast: none
    dtypes: all
    pointwise: (self != 0) | (other != 0)

  - func: logical_not(Tensor self) -> Tensor
    doc: Whether each element is 0.
    autocast: none
    dtypes: all
    pointwise: self == 0

  - func: bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor
    doc: The bits that both elements have.
    <<: &bitwise_and
      autocast: none
      dtypes: [bool, integer]
      operator: "&"
      pointwise: self & other

  - func: bitwise_and.Scalar(Tensor self, Scalar other) -> Tensor
    doc: The bits that each element shares with a number.
    <<: *bitwise_and

  - func: bitwise_and.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
    doc: The bits that a number shares with each element.
    <<: *bitwise_and

  - func: bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor
    doc: The bits that either element has.
    <<: &bitwise_or
      autocast: none
      dtypes: [bool, integer]
      operator: "|"
      pointwise: self | other

  - func: bitwise_or.Scalar(Tensor self, Scalar other) -> Tensor
    doc: The bits that each element or a number has.
    <<: *bitwise_or

  - func: bitwise_or.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
    doc: The bits that a number or each element has.
    <<: *bitwise_or

  - func: bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor
    doc: The bits that just one of the elements has.
    <<: &bitwise_xor
      autocast: none
      dtypes: [bool, integer]
      operator: ^
      pointwise: self ^ other

  - func: bitwise_xor.Scalar(Tensor self, Scalar other) -> Tensor
    doc: The bits in which each element differs from a number.
    <<: *bitwise_xor

  - func: bitwise_xor.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
    doc: The bits in which a number differs from each element.
    <<: *bitwise_xor

  - func: bitwise_not(Tensor self) -> Tensor
    doc: Each element with its bits inverted.
    autocast: none
    dtypes: [bool, integer]
    operator: "~"
    pointwise: self == 0 if self.dtype == bool else -1 - self

  - func: minimum(Tensor self, Tensor other) -> Tensor
    doc: The smaller of each pair of elements, or NaN if either is.
    autocast: none
    dtypes: all
    pointwise: minimum(self, other)

  - func: maximum(Tensor self, Tensor other) -> Tensor
    doc: The larger of each pair of elements, or NaN if either is.
    autocast: none
    dtypes: all
    pointwise: maximum(self, other)

  - func: clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor
    doc: Each element raised to `min` and then lowered to `max`.
    <<: &clamp
      autocast: none
      dtypes: numeric
      require: min is not None or max is not None
      let:
        raised: self if min is None else maximum(self, min)
      pointwise: raised if max is None else minimum(raised, max)
    grad:
      self: where((min is None or self > min) & (max is None or self < max), grad, 0)

  - func: clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor
    doc: The same, with bounds for each element.
    <<: *clamp
    # A tie is shared evenly, unless the two bounds are equal.
    grad:
      self: >-
        derived if min is None or max is None else
        where((self < min) | (self > max), 0, where(((self == min) | (self == max)) & (min < max), 0.5 * grad, grad))
      min: >-
        derived if max is None else
        where((self < min) & (min <= max), grad, where((self == min) & (min < max), 0.5 * grad, 0))
      max: >-
        derived if min is None else
        where((self > max) | (min > max), grad, where((self == max) & (min < max), 0.5 * grad, 0))

  - func: masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor
    doc: "`self`, with a number where `mask` holds."
    autocast: none
    dtypes: all
    in_place: true
    composite: masked_fill(self, mask, full([], value, dtype=self.dtype))

  - func: masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor
    doc: "`self`, with the value of a 0-d tensor where `mask` holds."
    autocast: none
    dtypes: all
    in_place: true
    require: [mask.dtype == bool, value.ndim == 0]
    composite: where(mask, to(value, self.dtype), self)

  - func: where.self(Tensor condition, Tensor self, Tensor other) -> Tensor
    doc: "`self` where `condition` holds, and `other` elsewhere."
    <<: &where
      autocast: none
      dtypes: all
      in_place: false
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

  # ---- Mathematical functions --------------------------------------------------------------------

  - func: exp(Tensor self) -> Tensor
    doc: The exponential of each element.
    autocast: fp32
    dtypes: all
    pointwise: exp(self)

  - func: expm1(Tensor self) -> Tensor
    doc: "`exp(x) - 1`, accurate near 0."
    autocast: fp32
    dtypes: all
    pointwise: expm1(self)

  - func: log(Tensor self) -> Tensor
    doc: The natural logarithm of each element.
    autocast: fp32
    dtypes: all
    pointwise: log(self)

  - func: log2(Tensor self) -> Tensor
    doc: The logarithm of each element to base 2.
    autocast: fp32
    dtypes: all
    pointwise: log2(self)

  - func: log10(Tensor self) -> Tensor
    doc: The logarithm of each element to base 10.
    autocast: fp32
    dtypes: all
    pointwise: log10(self)

  - func: log1p(Tensor self) -> Tensor
    doc: "`log(1 + x)`, accurate near 0."
    autocast: fp32
    dtypes: all
    pointwise: log1p(self)

  - func: sqrt(Tensor self) -> Tensor
    doc: The square root of each element.
    autocast: none
    dtypes: all
    pointwise: sqrt(self)

  - func: rsqrt(Tensor self) -> Tensor
    doc: 1 divided by the square root of each element.
    autocast: fp32
    dtypes: all
    pointwise: rsqrt(self)

  - func: sin(Tensor self) -> Tensor
    doc: The sine of each element.
    autocast: none
    dtypes: all
    pointwise: sin(self)

  - func: cos(Tensor self) -> Tensor
    doc: The cosine of each element.
    autocast: none
    dtypes: all
    pointwise: cos(self)

  - func: tan(Tensor self) -> Tensor
    doc: The tangent of each element.
    autocast: fp32
    dtypes: all
    pointwise: tan(self)

  - func: asin(Tensor self) -> Tensor
    doc: The inverse sine of each element.
    autocast: fp32
    dtypes: all
    pointwise: asin(self)

  - func: acos(Tensor self) -> Tensor
    doc: The inverse cosine of each element.
    autocast: fp32
    dtypes: all
    pointwise: acos(self)

  - func: atan(Tensor self) -> Tensor
    doc: The inverse tangent of each element.
    autocast: none
    dtypes: all
    pointwise: atan(self)

  - func: sinh(Tensor self) -> Tensor
    doc: The hyperbolic sine of each element.
    autocast: fp32
    dtypes: all
    pointwise: sinh(self)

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

  - func: erf(Tensor self) -> Tensor
    doc: The error function of each element.
    autocast: none
    dtypes: all
    pointwise: erf(self)

  - func: erfinv(Tensor self) -> Tensor
    doc: The inverse error function of each element.
    autocast: fp32
    dtypes: all
    pointwise: erfinv(self)

  # ---- Activations -------------------------------------------------------------------------------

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
    grad: {self: "where(result <= 0, 0, grad)"}

  - func: gelu(Tensor self, *, str approximate="none") -> Tensor
    doc: Each element times its normal cumulative probability, exact or by the "tanh" estimate.
    autocast: fp32
    require: approximate in ("none", "tanh")
    # Both forms avoid the sum `1 + f(x)`, which cancels for negative x.
    let:
      exact: 0.5 * self * erfc(self * -sqrt(0.5))
      estimate: self * sigmoid(sqrt(8 / pi) * (self + 0.044715 * self ** 3))
    pointwise: estimate if approximate == "tanh" else exact

  - func: silu(Tensor self) -> Tensor
    doc: Each element times its sigmoid.
    autocast: none
    pointwise: self * sigmoid(self)

  - func: softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor
    doc: "`log(1 + exp(beta * x)) / beta`, or `x` itself where `beta * x` passes `threshold`."
    autocast: fp32
    let:
      scaled: self * beta
    pointwise: where(scaled > threshold, self, log1pexp(scaled) * (1 / beta))

  - func: hardsigmoid(Tensor self) -> Tensor
    doc: "`x / 6 + 1 / 2`, clamped to between 0 and 1."
    autocast: none
    pointwise: minimum(maximum(self + 3, 0) * (1 / 6), 1)
    grad: {self: "where(abs(self) < 3, grad * (1 / 6), 0)"}

  - func: hardswish(Tensor self) -> Tensor
    doc: Each element times its `hardsigmoid`.
    autocast: none
    pointwise: self * hardsigmoid(self)
    grad: {self: "where(self <= -3, 0, where(self < 3, grad * (self * (1 / 3) + 0.5), grad))"}

  - func: hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor
    doc: Each element, clamped to between `min_val` and `max_val`, which for integers lose their fractions.
    autocast: none
    dtypes: numeric
    in_place: true
    require: [min_val <= max_val, self.dtype != uint8 or max_val >= 0]
    let:
      lowest: 0 if self.dtype == uint8 and min_val < 0 else min_val
    composite: >-
      _hardtanh(self, min_val, max_val) if self.is_floating else
      clamp(self, full([], lowest, dtype=self.dtype), full([], max_val, dtype=self.dtype))

  - func: _hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor
    doc: The `hardtanh` of floats.
    autocast: none
    in_place: false
    pointwise: minimum(maximum(self, min_val), max_val)
    grad: {self: "where((self <= min_val) | (self >= max_val), 0, grad)"}

  - func: relu6(Tensor self) -> Tensor
    doc: Each element, clamped to between 0 and 6.
    autocast: none
    dtypes: numeric
    pointwise: _hardtanh(self, 0, 6)

  - func: leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor
    doc: Negative elements times `negative_slope`.
    autocast: none
    pointwise: where(self > 0, self, self * negative_slope)

  - func: rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False) -> Tensor
    doc: Negative elements times a slope, which in training each draws from between `lower` and `upper`, and otherwise is the middle.
    autocast: none
    in_place: true
    require: -inf < lower <= upper < inf
    composite: >-
      _rrelu(self, rand(self.shape, dtype=self.dtype, device=self.device), lower, upper)
      if training else leaky_relu(self, (lower + upper) / 2)

  - func: _rrelu(Tensor self, Tensor draws, Scalar lower=0, Scalar upper=1) -> Tensor
    doc: The part of `rrelu` that follows its draws from between 0 and 1.
    autocast: none
    in_place: false
    pointwise: where(self > 0, self, self * (lower + draws * (upper - lower)))
    grad: {draws: none}

  - func: elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor
    doc: "`scale` times each positive element, and times `alpha * (exp(input_scale * x) - 1)` for the others."
    autocast: none
    pointwise: where(self > 0, self * scale, expm1(self * input_scale) * (alpha * scale))

  - func: selu(Tensor self) -> Tensor
    doc: The `elu` whose constants keep a mean of 0 and a variance of 1.
    autocast: none
    pointwise: elu(self, 1.6732632423543772, 1.0507009873554805)

  - func: celu(Tensor self, Scalar alpha=1.0) -> Tensor
    doc: Each positive element, and `alpha * (exp(x / alpha) - 1)` for the others.
    autocast: none
    require: alpha != 0
    pointwise: elu(self, alpha, 1, 1 / alpha)

  - func: softsign(Tensor self) -> Tensor
    doc: "`x / (1 + abs(x))`."
    autocast: none
    dtypes: numeric
    pointwise: where(isinf(self), sign(self), self / (1 + abs(self)))
    grad: {self: "grad / (1 + abs(self)) ** 2"}

  - func: log_sigmoid(Tensor self) -> Tensor
    doc: The logarithm of the sigmoid, which is finite for every finite element.
    autocast: none
    pointwise: -log1pexp(-self)

  - func: logcosh(Tensor self) -> Tensor
    doc: "`log(cosh(x))`, which neither overflows nor cancels near 0."
    autocast: none
    # cosh(x) - 1 is e^2 / (2 (e + 1)), where e is exp(|x|) - 1.
    let:
      e: expm1(abs(self))
    pointwise: where(abs(self) > 20, abs(self) - log(2), log1p(e * e / (2 * e + 2)))
    grad: {self: "grad * tanh(self)"}

  - func: mish(Tensor self) -> Tensor
    doc: "`x * tanh(softplus(x))`."
    autocast: none
    # With one exponential. From 20 on, the ratio rounds to 1.
    let:
      e: exp(minimum(self, 20))
      n: e * (e + 2)
      share: 1 / (n + 2)
    pointwise: self * (n / (n + 2))
    grad: {self: "where(self > 20, grad, grad * share * (n + self * (4 * e * (e + 1) * share)))"}

  - func: tanhshrink(Tensor self) -> Tensor
    doc: "`x - tanh(x)`, which does not cancel near 0."
    autocast: none
    dtypes: numeric
    # Lambert's continued fraction for tanh, cut after the term 17, is exact in float64 up to 1.
    let:
      y: self * self
      above: y * (11486475 + y * (810810 + y * (12870 + y * 44)))
      below: 34459425 + y * (16216200 + y * (945945 + y * (13860 + y * 45)))
    pointwise: where(y < 1, self * (above / below), self - tanh(self))
    grad: {self: "grad * tanh(self) ** 2"}

  - func: softshrink(Tensor self, Scalar lambd=0.5) -> Tensor
    doc: Each element, moved towards 0 by `lambd` but not past it.
    autocast: none
    require: 0 <= lambd < inf
    pointwise: where(abs(self) <= lambd, 0, self - copysign(lambd, self))

  - func: threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor
    doc: Each element, or `value` in place of one that is at most `threshold`.
    autocast: none
    dtypes: numeric
    pointwise: where(self <= threshold, value, self)

  - func: lisht(Tensor self) -> Tensor
    doc: Each element times its hyperbolic tangent.
    autocast: none
    pointwise: self * tanh(self)

  - func: glu(Tensor self, int dim=-1) -> Tensor
    doc: The first half of `self` along `dim`, times the sigmoid of the second.
    autocast: none
    require:
      - self.ndim > 0
      - self.size(dim) >= 0 and self.shape[dim] % 2 == 0  # `size` explains a wrong `dim`
    let:
      half: self.size(dim) // 2
    composite: _gate(slice(self, dim, 0, half), slice(self, dim, half))

  - func: _gate(Tensor self, Tensor gate) -> Tensor
    doc: The part of `glu` that follows the halving.
    autocast: none
    in_place: false
    pointwise: self * sigmoid(gate)

  - func: prelu(Tensor self, Tensor weight) -> Tensor
    doc: Negative elements times `weight`, which has one value, or one for each index of dimension 1.
    autocast: fp16
    require:
      - weight.ndim <= 1
      - weight.numel == 1 or (self.ndim > 1 and weight.numel == self.shape[1])
      - weight.dtype == self.dtype
    composite: _prelu(self, reshape(weight, [weight.numel] + [1] * (self.ndim - 2) if self.ndim > 0 else []))

  - func: _activate(Tensor self, str activation) -> Tensor
    doc: One of the activations of `linear_bias_act`.
    autocast: none
    composite: >-
      relu(self) if activation == "relu" else
      gelu(self) if activation == "gelu" else
      gelu(self, approximate="tanh") if activation == "gelu_tanh" else
      silu(self) if activation == "silu" else
      sigmoid(self) if activation == "sigmoid" else
      tanh(self) if activation == "tanh" else self

  - func: _prelu(Tensor self, Tensor weight) -> Tensor
    doc: The part of `prelu` that follows the reshaping of its weight.
    autocast: none
    in_place: false
    pointwise: where(self > 0, self, self * weight)

  - func: softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
    doc: The exponentials along `dim`, scaled to sum to 1.
    autocast: set_dtype
    infer: softmax
    kernels: {cpu: "softmax(self, dim)", cuda: "softmax(self, dim)"}
    grad: {self: "_softmax_backward(grad, result, dim, False)"}

  - func: _softmax_backward(Tensor grad, Tensor result, int dim, bool is_log) -> Tensor
    doc: The gradient of `softmax` or `log_softmax`, from its result.
    autocast: none
    infer: softmax_backward(grad, result, dim)
    kernels: {cpu: softmax_backward, cuda: softmax_backward}

  - func: softmax.Dimname(Tensor self, Dimname dim, *, ScalarType? dtype=None) -> Tensor
    doc: The softmax along a named dimension.
    autocast: set_dtype
    composite: softmax(self, self.position(dim), dtype)

  # ---- Reduce ------------------------------------------------------------------------------------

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

  - func: prod(Tensor self, *, ScalarType? dtype=None) -> Tensor
    doc: The product of all elements. Integers and bools multiply to int64.
    <<: &prod
      autocast: set_dtype
      dtypes: all
      reduce: prod(self)

  - func: prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The products along `dim`.
    <<: *prod

  - func: prod.dim_Dimname(Tensor self, Dimname dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The products along a named dimension.
    <<: *prod

  - func: amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
    doc: The largest elements over `dim`, or NaN if one is.
    autocast: none
    dtypes: all
    reduce: amax(self)

  - func: max(Tensor self) -> Tensor
    doc: The largest element, or NaN if one is.
    autocast: none
    dtypes: all
    reduce: amax(self)

  - func: max.other(Tensor self, Tensor other) -> Tensor
    doc: The same as `maximum`.
    autocast: none
    dtypes: all
    composite: maximum(self, other)

  - func: amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
    doc: The smallest elements over `dim`, or NaN if one is.
    autocast: none
    dtypes: all
    reduce: amin(self)

  - func: min(Tensor self) -> Tensor
    doc: The smallest element, or NaN if one is.
    autocast: none
    dtypes: all
    reduce: amin(self)

  - func: min.other(Tensor self, Tensor other) -> Tensor
    doc: The same as `minimum`.
    autocast: none
    dtypes: all
    composite: minimum(self, other)

  - func: any(Tensor self) -> Tensor
    doc: Whether some element is not 0. As in PyTorch, uint8 gives uint8.
    autocast: none
    dtypes: all
    composite: any(self, None)
    grad: none

  - func: any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor
    doc: Whether some element is not 0 along `dim`.
    autocast: none
    dtypes: all
    composite: any(self, [dim], keepdim)
    grad: none

  - func: any.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
    doc: Whether some element is not 0 over `dim`. An empty list reduces nothing.
    autocast: none
    dtypes: all
    let:
      truth: self != 0 if dim == [] else _any(self, dim, keepdim)
    composite: to(truth, uint8) if self.dtype == uint8 else truth
    grad: none

  - func: _any(Tensor self, int[]? dim, bool keepdim) -> Tensor
    doc: The reduction behind `any`.
    autocast: none
    dtypes: all
    reduce: amax(self != 0)

  - func: all(Tensor self) -> Tensor
    doc: Whether no element is 0. As in PyTorch, uint8 gives uint8.
    autocast: none
    dtypes: all
    composite: all(self, None)
    grad: none

  - func: all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor
    doc: Whether no element is 0 along `dim`.
    autocast: none
    dtypes: all
    composite: all(self, [dim], keepdim)
    grad: none

  - func: all.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
    doc: Whether no element is 0 over `dim`. An empty list reduces nothing.
    autocast: none
    dtypes: all
    let:
      truth: self != 0 if dim == [] else _all(self, dim, keepdim)
    composite: to(truth, uint8) if self.dtype == uint8 else truth
    grad: none

  - func: _all(Tensor self, int[]? dim, bool keepdim) -> Tensor
    doc: The reduction behind `all`.
    autocast: none
    dtypes: all
    reduce: amin(self != 0)

  - func: var(Tensor self, bool unbiased=True) -> Tensor
    doc: The variance of all elements.
    autocast: none
    composite: var(self, correction=unbiased)

  - func: var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
    doc: The variances over `dim`.
    autocast: none
    composite: var(self, dim, correction=unbiased, keepdim=keepdim)

  - func: var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
    doc: The variances over `dim`, for a count lessened by `correction`, which defaults to 1.
    autocast: none
    let: &moments
      center: mean(self, dim, True, dtype=self.compute_dtype)
      count: self.numel / (center.numel if center.numel > 0 else 1)
      freedom: count - (1 if correction is None else correction)
    composite: to(_variance(self, center, count, freedom, False, dim, keepdim), self.dtype)

  - func: std(Tensor self, bool unbiased=True) -> Tensor
    doc: The standard deviation of all elements.
    autocast: none
    composite: std(self, correction=unbiased)

  - func: std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
    doc: The standard deviations over `dim`.
    autocast: none
    composite: std(self, dim, correction=unbiased, keepdim=keepdim)

  - func: std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
    doc: The standard deviations over `dim`, for a count lessened by `correction`, which defaults to 1.
    autocast: none
    let: *moments
    composite: to(_variance(self, center, count, freedom, True, dim, keepdim), self.dtype)

  - func: _variance(Tensor self, Tensor center, float count, float freedom, bool root, int[1]? dim, bool keepdim) -> Tensor
    doc: The second pass of `var` and `std`, around the mean that the first one found.
    autocast: none
    # The sum of the offsets is what rounding left in the mean, and is taken out again.
    let:
      offset: self - center
      squares: maximum(sum(offset ** 2) - sum(offset) ** 2 / count, 0)
      variance: squares / maximum(freedom, 0)
    reduce: sqrt(variance) if root else variance
    grad:
      self: >-
        where(result == 0, 0, grad / (maximum(freedom, 0) * result)) * offset if root else
        grad * (2 / maximum(freedom, 0)) * offset
      center: none

  - func: logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
    doc: "`log(sum(exp(x)))` over `dim`, without overflow."
    autocast: fp32
    dtypes: all
    composite: >-
      log(sum(self, dim, keepdim)) if self.numel == 0 else
      _logsumexp(self, amax(self, dim, True), dim, keepdim)

  - func: _logsumexp(Tensor self, Tensor peak, int[1] dim, bool keepdim) -> Tensor
    doc: The second pass of `logsumexp`, below the maximum that the first one found.
    autocast: none
    dtypes: all
    let:
      shift: where(isinf(peak), 0, peak)
    reduce: log(sum(exp(self - shift))) + amax(shift)
    grad: {self: grad * exp(self - result), peak: none}

  # ---- Running totals ----------------------------------------------------------------------------

  - func: cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
    doc: The running sums along `dim`. Integers and bools sum to int64.
    <<: &running_total
      autocast: set_dtype
      dtypes: all
      in_place: true
    infer: scan
    kernels: {cpu: "cumsum(self, dim)", cuda: "cumsum(self, dim)"}
    grad: {self: "flip(cumsum(flip(grad, [dim]), dim), [dim])"}

  - func: cumsum.dimname(Tensor self, Dimname dim, *, ScalarType? dtype=None) -> Tensor
    doc: The running sums along a named dimension.
    <<: *running_total
    composite: cumsum(self, self.position(dim), dtype=dtype)

  - func: cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
    doc: The running products along `dim`. Integers and bools multiply to int64.
    <<: *running_total
    infer: scan
    kernels: {cpu: "cumprod(self, dim)", cuda: "cumprod(self, dim)"}
    grad: {self: "_cumprod_backward(to(grad, grad.compute_dtype), to(to(self, grad.dtype), grad.compute_dtype), dim)"}

  - func: _cumprod_backward(Tensor grad, Tensor self, int dim) -> Tensor
    doc: The gradient of `cumprod`. The first zero of a line gets what a 1 would in its place, and later elements get none.
    autocast: none
    let:
      zeros_so_far: cumsum(self == 0, dim)
      is_first_zero: (self == 0) & (zeros_so_far == 1)
      factors: where(is_first_zero, 1, self)
      terms: grad * cumprod(factors, dim)
      plain: flip(cumsum(flip(where(zeros_so_far == 0, terms, 0), [dim]), dim), [dim])
      without_zero: flip(cumsum(flip(terms, [dim]), dim), [dim])
    composite: where(zeros_so_far == 0, plain / factors, where(is_first_zero, without_zero, 0))

  - func: cumprod.dimname(Tensor self, Dimname dim, *, ScalarType? dtype=None) -> Tensor
    doc: The running products along a named dimension.
    <<: *running_total
    composite: cumprod(self, self.position(dim), dtype=dtype)

  # ---- Rank and sort -----------------------------------------------------------------------------

  - func: argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
    doc: The index of the first NaN or else the first maximum, along `dim` or in the flattened tensor.
    autocast: none
    dtypes: numeric
    infer: extreme_index
    kernels: {cpu: "argmax(self, dim)", cuda: "argmax(self, dim)"}
    grad: none

  - func: argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
    doc: The index of the first NaN or else the first minimum, along `dim` or in the flattened tensor.
    autocast: none
    dtypes: numeric
    infer: extreme_index
    kernels: {cpu: "argmin(self, dim)", cuda: "argmin(self, dim)"}
    grad: none

  - func: max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
    doc: The first NaN or else the first maximum along `dim`, and its index.
    autocast: none
    dtypes: all
    infer: extreme_with_index
    kernels: {cpu: "max_with_index(self, dim)", cuda: "max_with_index(self, dim)"}
    grad: &extreme_grad
      self: >-
        _gather_backward(grad[0], self.shape, dim, result[1]) if keepdim or self.ndim == 0 else
        _gather_backward(unsqueeze(grad[0], dim), self.shape, dim, unsqueeze(result[1], dim))

  - func: min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
    doc: The first NaN or else the first minimum along `dim`, and its index.
    autocast: none
    dtypes: all
    infer: extreme_with_index
    kernels: {cpu: "min_with_index(self, dim)", cuda: "min_with_index(self, dim)"}
    grad: *extreme_grad

  - func: sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)
    doc: The elements in order along `dim`, and their indices. Ties keep their order; NaN is largest.
    <<: &sort
      autocast: none
      dtypes: all
      infer: sort(self, dim)
      kernels: {cpu: "sort(self, dim, descending)", cuda: "sort(self, dim, descending)"}
      grad: &ranked_grad {self: "_gather_backward(grad[0], self.shape, dim, result[1])"}

  - func: sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)
    doc: The same as `sort`, which is stable whatever `stable` says.
    <<: *sort

  - func: topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)
    doc: The first `k` results of `sort`, descending if `largest`. They are in order whatever `sorted` says.
    autocast: none
    dtypes: numeric
    infer: topk(self, k, dim)
    kernels: {cpu: "topk(self, dim, largest)", cuda: "topk(self, dim, largest)"}
    grad: *ranked_grad

  # ---- Norms and distances -----------------------------------------------------------------------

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
    let: {x: self}
    reduce: &norm_of_x >-
      sqrt(sum(x ** 2)) if p is None or p == 2 else
      sum(abs(x)) if p == 1 else
      sum(where(x != 0, 1.0, 0.0)) if p == 0 else
      amax(abs(x)) if p == inf else
      amin(abs(x)) if p == -inf else
      sum(abs(x) ** p) ** (1 / p)
    grad: &norm_grad
      x: >-
        where(result == 0, 0, grad * (x / result)) if p is None or p == 2 else
        derived if p == 1 or p == 0 or p == inf or p == -inf else
        where((x == 0) | (result == 0), 0, grad * sign(x) * (abs(x) / result) ** (p - 1))

  - func: norm.names_ScalarOpt_dim(Tensor self, Scalar? p, Dimname[1] dim, bool keepdim=False) -> Tensor
    doc: The `p`-norms over named dimensions.
    autocast: append_dtype
    composite: norm(self, p, dim, keepdim, dtype=self.dtype)

  - func: norm.names_ScalarOpt_dim_dtype(Tensor self, Scalar? p, Dimname[1] dim, bool keepdim=False, *, ScalarType dtype) -> Tensor
    doc: The `p`-norms over named dimensions, in `dtype`.
    autocast: none
    composite: norm(self, p, self.positions(dim), keepdim, dtype=dtype)

  - func: frobenius_norm(Tensor self) -> Tensor
    doc: The 2-norm of all elements.
    autocast: fp32
    composite: norm(self, 2, dtype=self.dtype)

  - func: frobenius_norm.dim(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
    doc: The 2-norms over one or two dimensions.
    autocast: fp32
    require: len(dim) <= 2
    composite: norm(self, 2, dim, keepdim, dtype=self.dtype)

  - func: dist(Tensor self, Tensor other, Scalar p=2) -> Tensor
    doc: The `p`-norm of the difference.
    autocast: fp32
    dtypes: numeric
    require: self.is_floating or other.is_floating
    composite: _distance(self, other, p, 0, [])

  - func: _distance(Tensor x1, Tensor x2, Scalar p, float eps, int[] dim, *, ScalarType? dtype=None) -> Tensor
    doc: The `p`-norms of `x1 - x2 + eps` over `dim`.
    autocast: none
    let: {x: x1 - x2 + eps}
    reduce: *norm_of_x
    grad: *norm_grad

  - func: cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor
    doc: The cosines of the angles between vectors along `dim`, whose lengths count as at least `eps`.
    autocast: fp32
    require: eps >= 0
    reduce: sum(x1 * x2) / (maximum(sqrt(sum(x1 ** 2)), eps) * maximum(sqrt(sum(x2 ** 2)), eps))

  # ---- Matrix products ---------------------------------------------------------------------------

  - func: mm(Tensor self, Tensor mat2) -> Tensor
    doc: The product of two matrices.
    autocast: fp16
    dtypes: numeric
    infer: mm
    kernels: {cpu: mm, cuda: mm}
    grad:
      self: linear(grad, mat2)
      mat2: mm(transpose(self, 0, 1), grad)

  - func: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * self + alpha * (mat1 @ mat2)`. If `beta` is 0, `self` is not read."
    autocast: fp16
    dtypes: numeric
    in_place: true
    infer: addmm
    kernels: {cpu: addmm, cuda: addmm}
    grad:
      self: grad if beta == 1 else grad * beta
      mat1: linear(grad if alpha == 1 else grad * alpha, mat2)
      mat2: mm(transpose(mat1, 0, 1), grad if alpha == 1 else grad * alpha)

  - func: linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor
    doc: The last dimension of `input` times the transpose of `weight`, plus `bias`.
    autocast: fp16
    dtypes: numeric
    infer: linear
    kernels: {cpu: linear, cuda: linear}
    grad:
      input: matmul(grad, weight) if weight.ndim == 2 else unsqueeze(grad, -1) * weight
      weight: _outer_products(grad if weight.ndim == 2 else unsqueeze(grad, -1), input)
      bias: grad

  - func: _outer_products(Tensor left, Tensor right) -> Tensor
    doc: The sum of the outer products of the rows of two tensors.
    autocast: none
    composite: mm(transpose(flatten(unsqueeze(left, 0), 0, -2), 0, 1), flatten(unsqueeze(right, 0), 0, -2))

  - func: linear_bias_act(Tensor input, Tensor weight, Tensor? bias=None, str activation="none", Tensor? residual=None) -> Tensor
    doc: '`activation(linear(input, weight, bias) + residual)`, in one pass and rounded once. The activations are "none", "relu", "gelu", "gelu_tanh", "silu", "sigmoid" and "tanh".'
    autocast: fp16
    infer: linear_bias_act
    kernels: {cpu: linear_bias_act, cuda: linear_bias_act}
    grad: >-
      _activate(linear(input, weight, bias) if residual is None else linear(input, weight, bias) + residual, activation)

  # ---- Products of vectors, batches and tensors --------------------------------------------------

  - func: matmul(Tensor self, Tensor other) -> Tensor
    doc: The products of the last two dimensions, with the others broadcast. A vector counts as a row on the left and a column on the right.
    autocast: fp16
    dtypes: numeric
    operator: "@"
    infer: matmul
    kernels: {cpu: matmul, cuda: matmul}
    grad:
      self: >-
        unsqueeze(grad, -1) * other if other.ndim == 1 else
        matmul(unsqueeze(grad, -2) if self.ndim == 1 else grad, transpose(other, -1, -2))
      other: >-
        _outer_products(unsqueeze(grad, -1), self) if other.ndim == 1 else
        _outer_products(self, grad) if other.ndim == 2 else
        unsqueeze(self, -1) * unsqueeze(grad, -2) if self.ndim == 1 else
        matmul(transpose(self, -1, -2), grad)

  - func: dot(Tensor self, Tensor tensor) -> Tensor
    doc: The sum of the products of two vectors' elements.
    autocast: promote
    dtypes: numeric
    infer: dot
    kernels: {cpu: dot, cuda: dot}
    grad: {self: grad * tensor, tensor: grad * self}

  - func: mv(Tensor self, Tensor vec) -> Tensor
    doc: The product of a matrix and a vector.
    autocast: fp16
    dtypes: numeric
    infer: mv
    kernels: {cpu: matmul, cuda: matmul}
    grad:
      self: unsqueeze(grad, 1) * vec
      vec: matmul(grad, self)

  - func: addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * self + alpha * (mat @ vec)`. If `beta` is 0, `self` is not read."
    autocast: fp16
    dtypes: numeric
    in_place: true
    infer: addmv
    kernels: {cpu: addmv, cuda: addmv}
    grad:
      self: grad * beta
      mat: unsqueeze(grad * alpha, 1) * vec
      vec: matmul(grad * alpha, mat)

  - func: addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * self`, plus `alpha` times the outer product of two vectors. If `beta` is 0, `self` is not read."
    autocast: fp16
    dtypes: all
    in_place: true
    require: [vec1.ndim == 1, vec2.ndim == 1]
    composite: _addr(expand(self, vec1.shape + vec2.shape), unsqueeze(vec1, 1), vec2, beta, alpha)

  - func: _addr(Tensor self, Tensor column, Tensor row, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: The part of `addr` that follows the reshaping of its arguments.
    autocast: none
    dtypes: all
    in_place: false
    pointwise: alpha * column * row if beta == 0 else beta * self + alpha * column * row

  - func: bmm(Tensor self, Tensor mat2) -> Tensor
    doc: The products of two batches of matrices.
    autocast: fp16
    dtypes: numeric
    infer: bmm
    kernels: {cpu: matmul, cuda: matmul}
    grad:
      self: bmm(grad, transpose(mat2, 1, 2))
      mat2: bmm(transpose(self, 1, 2), grad)

  - func: baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * self + alpha * bmm(batch1, batch2)`. If `beta` is 0, `self` is not read."
    autocast: fp16
    dtypes: numeric
    in_place: true
    infer: baddbmm
    kernels: {cpu: baddbmm, cuda: baddbmm}
    grad:
      self: grad if beta == 1 else grad * beta
      batch1: matmul(grad if alpha == 1 else grad * alpha, transpose(batch2, 1, 2))
      batch2: matmul(transpose(batch1, 1, 2), grad if alpha == 1 else grad * alpha)

  - func: addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * self`, plus `alpha` times the sum of the batches' products. If `beta` is 0, `self` is not read."
    autocast: fp16
    dtypes: numeric
    in_place: true
    infer: addbmm
    kernels: {cpu: addbmm, cuda: addbmm}
    grad:
      self: grad if beta == 1 else grad * beta
      batch1: matmul(grad if alpha == 1 else grad * alpha, transpose(batch2, 1, 2))
      batch2: matmul(transpose(batch1, 1, 2), grad if alpha == 1 else grad * alpha)

  - func: chain_matmul(Tensor[] matrices) -> Tensor
    doc: The product of several matrices, taken in the order that needs the fewest multiplications.
    autocast: fp16
    dtypes: numeric
    kernels: {any: chain_matmul}

  - func: bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor
    doc: "`input1 @ weight[k] @ input2 + bias[k]` for each `k`, over the last dimension of the inputs."
    autocast: promote
    dtypes: numeric
    kernels: {any: bilinear}
    grad:
      input1: squeeze(matmul(tensordot(grad, weight, [-1], [0]), unsqueeze(input2, -1)), -1)
      input2: squeeze(matmul(unsqueeze(input1, -2), tensordot(grad, weight, [-1], [0])), -2)
      weight: view(_outer_products(grad, flatten(unsqueeze(input1, -1) * unsqueeze(input2, -2), -2)), weight.shape)
      bias: grad

  - func: tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor
    doc: The products of all pairs of elements, summed over the paired dimensions.
    autocast: promote
    dtypes: numeric
    kernels: {any: tensordot}

  # ---- Linear algebra ----------------------------------------------------------------------------

  - func: cross(Tensor self, Tensor other, int? dim=None) -> Tensor
    doc: The cross products of vectors along `dim`, which defaults to the first dimension of size 3.
    autocast: promote
    dtypes: numeric
    kernels: {any: cross}

  - func: _determinant(Tensor a, Tensor b, Tensor c, Tensor d) -> Tensor
    doc: The determinants of the matrices `[[a, b], [c, d]]`, of which `cross` is made.
    autocast: none
    dtypes: numeric
    in_place: false
    pointwise: a * d - b * c

  - func: nuclear_norm(Tensor self, bool keepdim=False) -> Tensor
    doc: The sums of the singular values of the matrices in the last two dimensions.
    autocast: fp32
    composite: nuclear_norm(self, [-2, -1], keepdim)

  - func: nuclear_norm.dim(Tensor self, int[2] dim, bool keepdim=False) -> Tensor
    doc: The sums of the singular values of the matrices in the two dimensions `dim`.
    autocast: fp32
    folds_casts: true
    infer: nuclear_norm
    kernels: {cpu: "nuclear_norm(self, dim)", cuda: "nuclear_norm(self, dim)"}
    grad: {self: "_nuclear_norm_backward(grad, self, dim)"}

  - func: _nuclear_norm_backward(Tensor grad, Tensor self, int[2] dim) -> Tensor
    doc: The gradient of `nuclear_norm`.
    autocast: none
    kernels: {any: nuclear_norm_backward}

  - func: cdist(Tensor x1, Tensor x2, float p=2.0, int? compute_mode=None) -> Tensor
    doc: The `p`-norm distance from each row of `x1` to each row of `x2`. Every `compute_mode` takes the differences first.
    autocast: fp32
    require: [p >= 0, "compute_mode is None or compute_mode in (0, 1, 2)"]
    infer: cdist(x1, x2)
    kernels: {cpu: "cdist(x1, x2, p)", cuda: "cdist(x1, x2, p)"}
    grad:
      x1: _cdist_backward(grad, x1, x2, result, p)
      x2: _cdist_backward(transpose(grad, -1, -2), x2, x1, transpose(result, -1, -2), p)

  - func: _cdist_backward(Tensor grad, Tensor x1, Tensor x2, Tensor result, float p) -> Tensor
    doc: The gradient of `cdist` for `x1`.
    autocast: none
    let:
      # A distance that was rounded to 16 bits would equal none of its differences.
      distances: >-
        result if result.dtype == result.compute_dtype else
        cdist(to(x1, float32), to(x2, float32), p)
    composite: >-
      zeros_like(x1) if p == 0 else
      _distance_slopes(unsqueeze(grad, -1), unsqueeze(x1, -2), unsqueeze(x2, -3), unsqueeze(distances, -1), p, [-2])

  - func: _distance_slopes(Tensor factor, Tensor x1, Tensor x2, Tensor distance, float p, int[] dim) -> Tensor
    doc: The sums over `dim` of `factor` times the slope of a `p`-norm distance in `x1`.
    autocast: none
    let: {x: x1 - x2}
    reduce: >-
      sum(where(x == 0, 0, factor * x / distance)) if p == 2 else
      sum(where(abs(x) == distance, factor * sign(x), 0)) if p == inf else
      sum(where(x == 0, 0, factor * sign(x) * abs(x) ** (p - 1) * distance ** (1 - p))) if p < 1 else
      sum(where(x == 0, 0, factor * sign(x) * (abs(x) / distance) ** (p - 1)))
    grad: none

  - func: pdist(Tensor self, float p=2.0) -> Tensor
    doc: The `p`-norm distance from each row to each later row.
    autocast: fp32
    require: p >= 0
    folds_casts: true
    infer: pdist(self)
    kernels: {cpu: pdist, cuda: pdist}
    grad: {self: "_pdist_backward(grad, self, result, p)"}

  - func: _pdist_backward(Tensor grad, Tensor self, Tensor result, float p) -> Tensor
    doc: The gradient of `pdist`.
    autocast: none
    kernels: {any: pdist_backward}

  # ---- Convolutions ------------------------------------------------------------------------------

  - func: convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups) -> Tensor
    doc: Slides the filters `weight` over a batch with 1 to 3 spatial dimensions, or applies the transpose of that map.
    autocast: fp16
    dtypes: numeric
    infer: convolution
    kernels: {cpu: convolution, cuda: convolution}
    grad: &convolution_grad
      input: _convolution_input_backward(grad, input.shape, weight, stride, padding, dilation, transposed, groups)
      weight: >-
        zeros(weight.shape, dtype=grad.dtype, device=grad.device) if input.numel == 0 else
        _convolution_weight_backward(input, grad, weight.shape, stride, padding, dilation, groups) if transposed else
        _convolution_weight_backward(grad, input, weight.shape, stride, padding, dilation, groups)
      bias: transpose(grad, 1, -1)

  - func: _convolution_input_backward(Tensor grad, int[] size, Tensor weight, int[] stride, int[] padding, int[] dilation, bool transposed, int groups) -> Tensor
    doc: The gradient of `convolution` for an input of `size`.
    autocast: none
    kernels: {any: convolution_input_backward}

  - func: _convolution_weight_backward(Tensor grad, Tensor input, int[] size, int[] stride, int[] padding, int[] dilation, int groups) -> Tensor
    doc: The gradient of a forward `convolution` for a weight of `size`. `grad` may stop short of the last windows.
    autocast: none
    infer: convolution_weight_backward
    kernels:
      cpu: convolution_weight_backward(grad, input, stride, padding, dilation, groups)
      cuda: convolution_weight_backward(grad, input, stride, padding, dilation, groups)

  - func: conv_bias_act(Tensor input, Tensor weight, Tensor? bias=None, int[] stride=[1], int[] padding=[0], int[] dilation=[1], int groups=1, str activation="none", Tensor? residual=None) -> Tensor
    doc: The convolution of a batch with 1 to 3 spatial dimensions, plus `bias` and `residual`, through one of the activations of `linear_bias_act`. It takes one pass and is rounded once.
    autocast: fp16
    infer: conv_bias_act
    kernels: {cpu: conv_bias_act, cuda: conv_bias_act}
    grad: >-
      _activate(
      convolution(input, weight, bias, stride, padding, dilation, False, [0], groups) if residual is None else
      convolution(input, weight, bias, stride, padding, dilation, False, [0], groups) + residual, activation)

  - func: conv1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1) -> Tensor
    doc: Slides the filters `weight` over a sequence, or a batch of them, and adds `bias`.
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv(1, input, weight, bias, stride, padding, dilation, False, [0], groups)"}

  - func: conv1d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, str padding="valid", int[1] dilation=1, int groups=1) -> Tensor
    doc: Pads nothing ("valid"), or enough to keep the size ("same").
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv_with_named_padding(1, input, weight, bias, stride, padding, dilation, groups)"}

  - func: conv2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1) -> Tensor
    doc: Slides the filters `weight` over an image, or a batch of them, and adds `bias`.
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv(2, input, weight, bias, stride, padding, dilation, False, [0], groups)"}

  - func: conv2d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, str padding="valid", int[2] dilation=1, int groups=1) -> Tensor
    doc: Pads nothing ("valid"), or enough to keep the size ("same").
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv_with_named_padding(2, input, weight, bias, stride, padding, dilation, groups)"}

  - func: conv3d(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, int[3] padding=0, int[3] dilation=1, int groups=1) -> Tensor
    doc: Slides the filters `weight` over a volume, or a batch of them, and adds `bias`.
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv(3, input, weight, bias, stride, padding, dilation, False, [0], groups)"}

  - func: conv3d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, str padding="valid", int[3] dilation=1, int groups=1) -> Tensor
    doc: Pads nothing ("valid"), or enough to keep the size ("same").
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv_with_named_padding(3, input, weight, bias, stride, padding, dilation, groups)"}

  - func: conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, int[1] padding=0, int[1] output_padding=0, int groups=1, int[1] dilation=1) -> Tensor
    doc: The transpose of `conv1d`, which spreads each element of `input` over a window of the result.
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv(1, input, weight, bias, stride, padding, dilation, True, output_padding, groups)"}

  - func: conv_transpose2d.input(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, int[2] padding=0, int[2] output_padding=0, int groups=1, int[2] dilation=1) -> Tensor
    doc: The transpose of `conv2d`, which spreads each element of `input` over a window of the result.
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv(2, input, weight, bias, stride, padding, dilation, True, output_padding, groups)"}

  - func: conv_transpose3d.input(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, int[3] padding=0, int[3] output_padding=0, int groups=1, int[3] dilation=1) -> Tensor
    doc: The transpose of `conv3d`, which spreads each element of `input` over a window of the result.
    autocast: fp16
    dtypes: numeric
    kernels: {any: "conv(3, input, weight, bias, stride, padding, dilation, True, output_padding, groups)"}

  - func: conv_tbc(Tensor self, Tensor weight, Tensor bias, int pad=0) -> Tensor
    doc: "`conv1d` for `self` of sizes [time, batch, channels] and `weight` of sizes [taps, inputs, outputs]."
    autocast: fp16
    dtypes: numeric
    kernels: {any: conv_tbc}

  - func: _convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups, bool benchmark, bool deterministic, bool cudnn_enabled, bool allow_tf32) -> Tensor
    doc: "`convolution`. On `cuda` the flags take the place of the process's settings, and elsewhere they have no effect."
    autocast: fp16
    dtypes: numeric
    infer: convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)
    kernels:
      cpu: convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)
      cuda: convolution_with_flags
    grad: *convolution_grad

  - func: _convolution.deprecated(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups, bool benchmark, bool deterministic, bool cudnn_enabled) -> Tensor
    doc: "`_convolution` without TF32."
    autocast: fp16
    dtypes: numeric
    composite: _convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups, benchmark, deterministic, cudnn_enabled, False)

  - func: _convolution_nogroup(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding) -> Tensor
    doc: "`convolution` with one group."
    autocast: fp16
    dtypes: numeric
    composite: convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, 1)

  - func: cudnn_convolution(Tensor self, Tensor weight, int[] padding, int[] stride, int[] dilation, int groups, bool benchmark, bool deterministic, bool allow_tf32=False) -> Tensor
    doc: A `convolution` without a bias, on any back end, with the flags of `_convolution`.
    autocast: fp16
    dtypes: numeric
    composite: _convolution(self, weight, None, stride, padding, dilation, False, [0], groups, benchmark, deterministic, True, allow_tf32)

  - func: cudnn_convolution.bias(Tensor self, Tensor weight, Tensor? bias, int[] padding, int[] stride, int[] dilation, int groups, bool benchmark, bool deterministic) -> Tensor
    doc: A `convolution`, on any back end, with the flags of `_convolution`.
    autocast: fp16
    dtypes: numeric
    composite: _convolution(self, weight, bias, stride, padding, dilation, False, [0], groups, benchmark, deterministic, True, False)

  - func: cudnn_convolution_transpose(Tensor self, Tensor weight, int[] padding, int[] output_padding, int[] stride, int[] dilation, int groups, bool benchmark, bool deterministic, bool allow_tf32=False) -> Tensor
    doc: A transposed `convolution` without a bias, on any back end, with the flags of `_convolution`.
    autocast: fp16
    dtypes: numeric
    composite: _convolution(self, weight, None, stride, padding, dilation, True, output_padding, groups, benchmark, deterministic, True, allow_tf32)

  - func: cudnn_convolution_transpose.bias(Tensor self, Tensor weight, Tensor? bias, int[] padding, int[] output_padding, int[] stride, int[] dilation, int groups, bool benchmark, bool deterministic) -> Tensor
    doc: A transposed `convolution`, on any back end, with the flags of `_convolution`.
    autocast: fp16
    dtypes: numeric
    composite: _convolution(self, weight, bias, stride, padding, dilation, True, output_padding, groups, benchmark, deterministic, True, False)

  # ---- Pooling -----------------------------------------------------------------------------------

  - func: max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> Tensor
    doc: The largest element in each window of a sequence, or NaN if the window holds one.
    autocast: none
    dtypes: numeric
    infer: pool(self, 1, kernel_size, stride, padding, dilation, ceil_mode)
    kernels:
      cpu: max_pool(self, 1, kernel_size, stride, padding, dilation, ceil_mode)
      cuda: max_pool(self, 1, kernel_size, stride, padding, dilation, ceil_mode)
    grad: {self: "_max_pool_backward(grad, self, 1, kernel_size, stride, padding, dilation, ceil_mode)"}

  - func: max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor
    doc: The largest element in each window of an image, or NaN if the window holds one.
    autocast: none
    dtypes: numeric
    infer: pool(self, 2, kernel_size, stride, padding, dilation, ceil_mode)
    kernels:
      cpu: max_pool(self, 2, kernel_size, stride, padding, dilation, ceil_mode)
      cuda: max_pool(self, 2, kernel_size, stride, padding, dilation, ceil_mode)
    grad: {self: "_max_pool_backward(grad, self, 2, kernel_size, stride, padding, dilation, ceil_mode)"}

  - func: max_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> Tensor
    doc: The largest element in each window of a volume, or NaN if the window holds one.
    autocast: none
    dtypes: numeric
    infer: pool(self, 3, kernel_size, stride, padding, dilation, ceil_mode)
    kernels:
      cpu: max_pool(self, 3, kernel_size, stride, padding, dilation, ceil_mode)
      cuda: max_pool(self, 3, kernel_size, stride, padding, dilation, ceil_mode)
    grad: {self: "_max_pool_backward(grad, self, 3, kernel_size, stride, padding, dilation, ceil_mode)"}

  - func: max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
    doc: "`max_pool2d`, and the place of each maximum in its flattened image: that of the first, or of the last NaN."
    autocast: none
    dtypes: numeric
    infer: max_pool2d_with_indices
    kernels: {cpu: max_pool2d_with_indices, cuda: max_pool2d_with_indices}
    grad: {self: "_max_pool_backward(grad[0], self, 2, kernel_size, stride, padding, dilation, ceil_mode)"}

  - func: _max_pool(Tensor self, int spatial_dims, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode) -> Tensor
    doc: The `amax` of a window formula, as its gradient finds it again.
    autocast: none
    infer: pool
    kernels: {cpu: max_pool, cuda: max_pool}

  - func: _max_pool_backward(Tensor grad, Tensor self, int spatial_dims, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode) -> Tensor
    doc: The gradient of max pooling, which goes to the first largest element of a window, or to its last NaN.
    autocast: none
    infer: max_pool_backward
    kernels: {cpu: max_pool_backward, cuda: max_pool_backward}

  - func: avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, bool ceil_mode=False, bool count_include_pad=True) -> Tensor
    doc: The mean of each window of a sequence. Integers round towards zero.
    autocast: none
    dtypes: [floating, int64]
    infer: pool(self, 1, kernel_size, stride, padding, [1], ceil_mode)
    kernels:
      cpu: avg_pool(self, 1, kernel_size, stride, padding, [1], ceil_mode, count_include_pad)
      cuda: avg_pool(self, 1, kernel_size, stride, padding, [1], ceil_mode, count_include_pad)
    grad: {self: "_avg_pool_backward(grad, self.shape, 1, kernel_size, stride, padding, [1], ceil_mode, count_include_pad, None)"}

  - func: avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
    doc: The mean of each window of an image. Integers round towards zero.
    autocast: none
    dtypes: [floating, int64]
    require: divisor_override is None or divisor_override != 0
    infer: pool(self, 2, kernel_size, stride, padding, [1], ceil_mode)
    kernels:
      cpu: avg_pool(self, 2, kernel_size, stride, padding, [1], ceil_mode, count_include_pad, divisor_override)
      cuda: avg_pool(self, 2, kernel_size, stride, padding, [1], ceil_mode, count_include_pad, divisor_override)
    grad: {self: "_avg_pool_backward(grad, self.shape, 2, kernel_size, stride, padding, [1], ceil_mode, count_include_pad, divisor_override)"}

  - func: avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
    doc: The mean of each window of a volume. Integers round towards zero.
    autocast: none
    dtypes: [floating, int64]
    require: divisor_override is None or divisor_override != 0
    infer: pool(self, 3, kernel_size, stride, padding, [1], ceil_mode)
    kernels:
      cpu: avg_pool(self, 3, kernel_size, stride, padding, [1], ceil_mode, count_include_pad, divisor_override)
      cuda: avg_pool(self, 3, kernel_size, stride, padding, [1], ceil_mode, count_include_pad, divisor_override)
    grad: {self: "_avg_pool_backward(grad, self.shape, 3, kernel_size, stride, padding, [1], ceil_mode, count_include_pad, divisor_override)"}

  - func: _avg_pool(Tensor self, int spatial_dims, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode, bool count_include_pad, int? divisor_override) -> Tensor
    doc: The `sum` or `mean` of a window formula, as its gradient finds it again.
    autocast: none
    infer: pool(self, spatial_dims, kernel_size, stride, padding, dilation, ceil_mode)
    kernels: {cpu: avg_pool, cuda: avg_pool}

  - func: _avg_pool_backward(Tensor grad, int[] size, int spatial_dims, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode, bool count_include_pad, int? divisor_override) -> Tensor
    doc: The gradient of average pooling for a tensor of `size`.
    autocast: none
    infer: avg_pool_backward(grad, size, spatial_dims, kernel_size, stride, padding, dilation, ceil_mode)
    kernels: {cpu: avg_pool_backward, cuda: avg_pool_backward}

  - func: lp_pool2d(Tensor self, float norm_type, int[2] kernel_size, int[2]? stride=None, bool ceil_mode=False) -> Tensor
    doc: The `norm_type`-th root of each window's sum of such powers. A window that `ceil_mode` cuts short is scaled up to a whole one.
    autocast: none
    require: [norm_type != 0, len(kernel_size) > 0]
    let:
      size: kernel_size[0] * kernel_size[-1]
      squares: mean(self * self) * size
      powers: mean(self ** norm_type) * size
    # A total of 0 has no gradient.
    window: >-
      abs(amax(copysign(self, norm_type))) if norm_type in (inf, -inf) else
      mean(self) * size if norm_type == 1 else
      where(squares == 0, 0, sqrt(squares)) if norm_type == 2 else
      where(powers == 0, 0.0 ** (1 / norm_type), powers ** (1 / norm_type))

  - func: adaptive_avg_pool2d(Tensor self, int[2] output_size) -> Tensor
    doc: The means of as many evenly spread windows of an image as `output_size` asks for.
    autocast: none
    let:
      is_global: self.ndim in (3, 4) and self.numel > 0 and len(output_size) == 2 and output_size[0] == 1 and output_size[1] == 1
    composite: mean(self, [-2, -1], True) if is_global else _adaptive_avg_pool2d(self, output_size)

  - func: _adaptive_avg_pool2d(Tensor self, int[2] output_size) -> Tensor
    doc: The kernel of `adaptive_avg_pool2d`.
    autocast: none
    infer: adaptive_avg_pool(2, self, output_size)
    kernels:
      cpu: adaptive_avg_pool(2, self, output_size)
      cuda: adaptive_avg_pool(2, self, output_size)
    grad: {self: "_adaptive_avg_pool2d_backward(grad, self.shape)"}

  - func: _adaptive_avg_pool2d_backward(Tensor grad, int[] size) -> Tensor
    doc: The gradient of `adaptive_avg_pool2d` for a tensor of `size`.
    autocast: none
    infer: adaptive_avg_pool_backward
    kernels: {cpu: adaptive_avg_pool_backward(grad), cuda: adaptive_avg_pool_backward(grad)}

  # ---- Attention ---------------------------------------------------------------------------------

  - func: scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor
    doc: For each query, the mean of the values, weighted by the softmax of its scaled products with the keys. A query whose keys are all masked gives zeros.
    autocast: fp16
    require: 0 <= dropout_p <= 1
    infer: attention(query, key, value, attn_mask, is_causal, enable_gqa)
    kernels: {cpu: attention, cuda: attention}
    grad: >-
      _attention(query, key, value, attn_mask, is_causal, scale, enable_gqa) if dropout_p == 0 else
      _attention_with_dropout(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)

  - func: _attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, bool is_causal, float? scale, bool enable_gqa) -> Tensor
    doc: Attention without dropout, whose backward computes the scores again.
    autocast: none
    infer: attention(query, key, value, attn_mask, is_causal, enable_gqa)
    kernels:
      cpu: attention(query, key, value, attn_mask, 0.0, is_causal, scale, enable_gqa)
      cuda: attention(query, key, value, attn_mask, 0.0, is_causal, scale, enable_gqa)
    grad:
      query, key, value, attn_mask: _attention_backward(grad, query, key, value, attn_mask, is_causal, scale, enable_gqa, needs(attn_mask))

  - func: _attention_backward(Tensor grad, Tensor query, Tensor key, Tensor value, Tensor? attn_mask, bool is_causal, float? scale, bool enable_gqa, bool needs_mask) -> (Tensor, Tensor, Tensor, Tensor)
    doc: The gradients of `_attention`, whose batch sizes are still broadcast.
    autocast: none
    let:
      by_head: _attention_head_backward(grad, query, key, value, attn_mask, is_causal, scale, enable_gqa, needs_mask)
    composite: >-
      (by_head[0],
      _sum_head_groups(by_head[1], key.size(-3)) if enable_gqa else by_head[1],
      _sum_head_groups(by_head[2], value.size(-3)) if enable_gqa else by_head[2],
      by_head[3])

  - func: _attention_head_backward(Tensor grad, Tensor query, Tensor key, Tensor value, Tensor? attn_mask, bool is_causal, float? scale, bool enable_gqa, bool needs_mask) -> (Tensor, Tensor, Tensor, Tensor)
    doc: What each head of `grad` gives to its query, key, value and mask. The last is empty unless it is needed.
    autocast: none
    infer: attention_backward(grad, query, key, value, attn_mask, is_causal, enable_gqa, needs_mask)
    kernels:
      cpu: attention_backward(grad, query, key, value, attn_mask, is_causal, scale, enable_gqa)
      cuda: attention_backward(grad, query, key, value, attn_mask, is_causal, scale, enable_gqa)

  - func: _sum_head_groups(Tensor self, int heads) -> Tensor
    doc: Adds up neighbouring heads, so that `heads` are left.
    autocast: none
    composite: >-
      self if self.size(-3) == heads else
      sum(reshape(self, self.shape[:-3] + [heads, self.size(-3) // heads] + self.shape[-2:]), [-3])

  - func: _attention_with_dropout(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, float dropout_p, bool is_causal, float? scale, bool enable_gqa) -> Tensor
    doc: Attention from its parts, which keep the weights and what was dropped for backward.
    autocast: none
    kernels: {any: attention_with_dropout}

  # ---- Recurrent layers --------------------------------------------------------------------------

  - func: lstm.input(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor, Tensor)
    doc: Layers of long short-term memory. It gives the last layer's output at each step, and the last hidden and cell states, of which `hx` holds the first. For each layer and direction, `params` holds the input and hidden weights, their biases if it `has_biases`, and a projection if the two states differ in size.
    autocast: fp16
    require: 0 <= dropout <= 1
    kernels: {any: lstm}

  - func: lstm.data(Tensor data, Tensor batch_sizes, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor, Tensor)
    doc: "`lstm` of packed sequences, longest first: `data` holds a row of each for the first step, and so on, and `batch_sizes` says how many rows each step has."
    autocast: fp16
    require: 0 <= dropout <= 1
    kernels: {any: packed_lstm}

  - func: gru.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
    doc: Layers of gated recurrent units, with arguments and results as in `lstm`, but only a hidden state.
    autocast: fp16
    require: 0 <= dropout <= 1
    kernels:
      any: rnn("gru", input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first)

  - func: gru.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor)
    doc: "`gru` of packed sequences, as in `lstm.data`."
    autocast: fp16
    require: 0 <= dropout <= 1
    kernels:
      any: packed_rnn("gru", data, batch_sizes, hx, params, has_biases, num_layers, dropout, train, bidirectional)

  - func: rnn_tanh.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
    doc: Plain recurrent layers with `tanh`, with arguments and results as in `gru`.
    autocast: fp16
    require: 0 <= dropout <= 1
    kernels:
      any: rnn("tanh", input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first)

  - func: rnn_tanh.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor)
    doc: "`rnn_tanh` of packed sequences, as in `lstm.data`."
    autocast: fp16
    require: 0 <= dropout <= 1
    kernels:
      any: packed_rnn("tanh", data, batch_sizes, hx, params, has_biases, num_layers, dropout, train, bidirectional)

  - func: rnn_relu.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
    doc: Plain recurrent layers with `relu`, with arguments and results as in `gru`.
    autocast: fp16
    require: 0 <= dropout <= 1
    kernels:
      any: rnn("relu", input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first)

  - func: rnn_relu.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor)
    doc: "`rnn_relu` of packed sequences, as in `lstm.data`."
    autocast: fp16
    require: 0 <= dropout <= 1
    kernels:
      any: packed_rnn("relu", data, batch_sizes, hx, params, has_biases, num_layers, dropout, train, bidirectional)

  - func: _recurrence(str cell, Tensor input_terms, Tensor hidden, Tensor? memory, Tensor weight, Tensor? bias, Tensor? projection, int[] batch_sizes, bool reverse, bool keeps) -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)
    doc: One direction of one layer, once its inputs have been multiplied. It gives the outputs and the last two states. For backward there follow, if it `keeps` them, each step's first hidden state and its gates, and then the outputs before a projection.
    autocast: none
    dtypes: [float32, float64]
    infer: recurrence(cell, input_terms, hidden, memory, weight, bias, projection, batch_sizes, keeps)
    kernels: {cpu: recurrence, cuda: recurrence}
    grad:
      input_terms, hidden, memory, weight, bias, projection: >-
        _recurrence_backward(cell, grad[0], grad[1], grad[2], result[3], result[4], result[5], weight, projection, batch_sizes, reverse)

  - func: _recurrence_backward(str cell, Tensor of_output, Tensor of_hidden, Tensor of_memory, Tensor previous, Tensor kept, Tensor unprojected, Tensor weight, Tensor? projection, int[] batch_sizes, bool reverse) -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)
    doc: The gradients of `_recurrence`. That of each weight is one product for all steps.
    autocast: none
    let:
      of_unprojected: of_output if projection is None else mm(of_output, projection)
      steps: _recurrence_steps_backward(cell, of_unprojected, of_hidden, of_memory, kept, weight, projection, batch_sizes, reverse)
      of_hidden_terms: steps[3] if cell == "gru" else steps[0]
    composite: >-
      (steps[0], steps[1], steps[2], _outer_products(of_hidden_terms, previous), of_hidden_terms,
      of_output if projection is None else _outer_products(of_output + steps[4], unprojected))

  - func: _recurrence_steps_backward(str cell, Tensor of_unprojected, Tensor of_hidden, Tensor of_memory, Tensor kept, Tensor weight, Tensor? projection, int[] batch_sizes, bool reverse) -> (Tensor, Tensor, Tensor, Tensor, Tensor)
    doc: The gradients of the input terms and the first two states. There follow those of a GRU's hidden terms, and what later steps give to projected outputs.
    autocast: none
    dtypes: [float32, float64]
    infer: recurrence_backward(cell, of_unprojected, of_hidden, of_memory, kept, weight, projection, batch_sizes)
    kernels: {cpu: recurrence_backward, cuda: recurrence_backward}

  # ---- Padding and resampling --------------------------------------------------------------------

  - func: pad(Tensor self, int[] pad, str mode="constant", float? value=None) -> Tensor
    doc: Adds elements before and after each of the last dimensions, which `pad` lists from the last one on. A negative width cuts them off. `mode` is constant, reflect, replicate, circular, or symmetric, which reflects and repeats the edge.
    autocast: none
    dtypes: all
    infer: pad
    # A term for each dimension that a tensor can have, since an expression has no loops.
    shape: >-
      self.shape[:self.ndim - len(pad) // 2] +
      ([self.size(-16) + pad[30] + pad[31]] if len(pad) > 30 else []) +
      ([self.size(-15) + pad[28] + pad[29]] if len(pad) > 28 else []) +
      ([self.size(-14) + pad[26] + pad[27]] if len(pad) > 26 else []) +
      ([self.size(-13) + pad[24] + pad[25]] if len(pad) > 24 else []) +
      ([self.size(-12) + pad[22] + pad[23]] if len(pad) > 22 else []) +
      ([self.size(-11) + pad[20] + pad[21]] if len(pad) > 20 else []) +
      ([self.size(-10) + pad[18] + pad[19]] if len(pad) > 18 else []) +
      ([self.size(-9) + pad[16] + pad[17]] if len(pad) > 16 else []) +
      ([self.size(-8) + pad[14] + pad[15]] if len(pad) > 14 else []) +
      ([self.size(-7) + pad[12] + pad[13]] if len(pad) > 12 else []) +
      ([self.size(-6) + pad[10] + pad[11]] if len(pad) > 10 else []) +
      ([self.size(-5) + pad[8] + pad[9]] if len(pad) > 8 else []) +
      ([self.size(-4) + pad[6] + pad[7]] if len(pad) > 6 else []) +
      ([self.size(-3) + pad[4] + pad[5]] if len(pad) > 4 else []) +
      ([self.size(-2) + pad[2] + pad[3]] if len(pad) > 2 else []) +
      ([self.size(-1) + pad[0] + pad[1]] if len(pad) > 0 else [])
    kernels: {cpu: pad, cuda: pad}
    grad: {self: "_pad_backward(grad, self.shape, pad, mode)"}

  - func: _pad_backward(Tensor grad, int[] size, int[] pad, str mode) -> Tensor
    doc: The gradient of `pad` for a tensor of `size`.
    autocast: none
    infer: pad_backward
    shape: size
    kernels: {cpu: pad_backward, cuda: pad_backward}

  - func: upsample_nearest2d(Tensor self, int[2] output_size, float? scales_h=None, float? scales_w=None) -> Tensor
    doc: Resizes images by repeating or skipping pixels. A scale stands in for the ratio of the sizes.
    autocast: fp32
    dtypes: all
    require: self.ndim == 4
    composite: _upsample(self, output_size, [0.0 if scales_h is None else scales_h, 0.0 if scales_w is None else scales_w], False, False)

  - func: upsample_nearest2d.vec(Tensor input, int[]? output_size, float[]? scale_factors) -> Tensor
    doc: The same, to `output_size` or else by `scale_factors`.
    autocast: fp32
    dtypes: all
    kernels: {any: "upsample(2, input, output_size, scale_factors, False, False)"}
    grad: {input: "_upsample_backward(grad, input.shape, scale_factors, False, False)"}

  - func: upsample_linear1d(Tensor self, int[1] output_size, bool align_corners, float? scales=None) -> Tensor
    doc: Resizes sequences by linear interpolation. With `align_corners` the centres of the end elements stay in place, and otherwise their outer edges.
    autocast: fp32
    require: self.ndim == 3
    composite: _upsample(self, output_size, [0.0 if scales is None else scales], True, align_corners)

  - func: upsample_linear1d.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
    doc: The same, to `output_size` or else by `scale_factors`.
    autocast: fp32
    kernels: {any: "upsample(1, input, output_size, scale_factors, True, align_corners)"}
    grad: {input: "_upsample_backward(grad, input.shape, scale_factors, True, align_corners)"}

  - func: upsample_bilinear2d(Tensor self, int[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
    doc: Resizes images by linear interpolation along both dimensions.
    autocast: fp32
    require: self.ndim == 4
    composite: _upsample(self, output_size, [0.0 if scales_h is None else scales_h, 0.0 if scales_w is None else scales_w], True, align_corners)

  - func: upsample_bilinear2d.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
    doc: The same, to `output_size` or else by `scale_factors`.
    autocast: fp32
    kernels: {any: "upsample(2, input, output_size, scale_factors, True, align_corners)"}
    grad: {input: "_upsample_backward(grad, input.shape, scale_factors, True, align_corners)"}

  - func: upsample_trilinear3d(Tensor self, int[3] output_size, bool align_corners, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
    doc: Resizes volumes by linear interpolation along all three dimensions.
    autocast: fp32
    require: self.ndim == 5
    composite: _upsample(self, output_size, [0.0 if scales_d is None else scales_d, 0.0 if scales_h is None else scales_h, 0.0 if scales_w is None else scales_w], True, align_corners)

  - func: upsample_trilinear3d.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
    doc: The same, to `output_size` or else by `scale_factors`.
    autocast: fp32
    kernels: {any: "upsample(3, input, output_size, scale_factors, True, align_corners)"}
    grad: {input: "_upsample_backward(grad, input.shape, scale_factors, True, align_corners)"}

  - func: _upsample(Tensor self, int[] output_size, float[] scales, bool is_linear, bool align_corners) -> Tensor
    doc: The kernel of every upsampling. A scale that is missing or not positive follows from the sizes.
    autocast: none
    dtypes: all
    infer: upsample
    shape: self.shape[:2] + output_size
    kernels: {cpu: upsample, cuda: upsample}
    grad: {self: "_upsample_backward(grad, self.shape, scales, is_linear, align_corners)"}

  - func: _upsample_backward(Tensor grad, int[] size, float[]? scales, bool is_linear, bool align_corners) -> Tensor
    doc: The gradient of `_upsample` for a tensor of `size`.
    autocast: none
    infer: upsample_backward(grad, size)
    shape: size
    kernels: {cpu: upsample_backward, cuda: upsample_backward}

  - func: pixel_shuffle(Tensor self, int upscale_factor) -> Tensor
    doc: Turns each group of channels into square blocks of pixels, with sides of `upscale_factor`.
    autocast: none
    dtypes: all
    infer: pixel_shuffle
    shape: self.shape[:-3] + [self.size(-3) // (upscale_factor * upscale_factor), self.size(-2) * upscale_factor, self.size(-1) * upscale_factor]
    kernels: {cpu: pixel_shuffle, cuda: pixel_shuffle}
    grad: {self: "pixel_unshuffle(grad, upscale_factor)"}

  - func: pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor
    doc: Undoes `pixel_shuffle`.
    autocast: none
    dtypes: all
    infer: pixel_unshuffle
    shape: self.shape[:-3] + [self.size(-3) * downscale_factor * downscale_factor, self.size(-2) // downscale_factor, self.size(-1) // downscale_factor]
    kernels: {cpu: pixel_unshuffle, cuda: pixel_unshuffle}
    grad: {self: "pixel_shuffle(grad, downscale_factor)"}

  - func: grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
    doc: Samples images or volumes at the points of `grid`, whose coordinates run from -1 to 1 with x first. Interpolation is bilinear (0), nearest (1) or, for images, bicubic (2). Outside lie zeros (0), the border (1) or a reflection (2).
    autocast: promote
    infer: grid_sampler(input, grid, interpolation_mode, padding_mode)
    shape: input.shape[:2] + grid.shape[1:-1]
    kernels: {cpu: grid_sampler, cuda: grid_sampler}
    grad:
      input: _grid_sampler_input_backward(grad, input.shape, grid, interpolation_mode, padding_mode, align_corners)
      grid: _grid_sampler_grid_backward(grad, input, grid, interpolation_mode, padding_mode, align_corners)

  - func: _grid_sampler_input_backward(Tensor grad, int[] size, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
    doc: The gradient of `grid_sampler` for an input of `size`.
    autocast: none
    infer: grid_sampler_input_backward(grad, size, grid, interpolation_mode, padding_mode)
    shape: size
    kernels: {cpu: grid_sampler_input_backward, cuda: grid_sampler_input_backward}

  - func: _grid_sampler_grid_backward(Tensor grad, Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
    doc: The gradient of `grid_sampler` for its grid.
    autocast: none
    infer: grid_sampler_grid_backward(grad, input, grid, interpolation_mode, padding_mode)
    shape: grid.shape
    kernels: {cpu: grid_sampler_grid_backward, cuda: grid_sampler_grid_backward}

  - func: im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor
    doc: A column for each window of an image, with a row for each tap of each channel.
    autocast: none
    dtypes: all
    infer: im2col
    shape: >-
      self.shape[:-3] + [self.size(-3) * kernel_size[0] * kernel_size[-1],
      ((self.size(-2) + 2 * padding[0] - dilation[0] * (kernel_size[0] - 1) - 1) // stride[0] + 1) *
      ((self.size(-1) + 2 * padding[-1] - dilation[-1] * (kernel_size[-1] - 1) - 1) // stride[-1] + 1)]
    kernels: {cpu: im2col, cuda: im2col}
    grad: {self: "col2im(grad, self.shape[-2:], kernel_size, dilation, padding, stride)"}

  - func: col2im(Tensor self, int[2] output_size, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor
    doc: Puts the columns of `im2col` back into an image of `output_size`, and adds where their windows overlap.
    autocast: none
    infer: col2im
    shape: self.shape[:-2] + [self.size(-2) // (kernel_size[0] * kernel_size[-1]), output_size[0], output_size[-1]]
    kernels:
      cpu: col2im(self, kernel_size, dilation, padding, stride)
      cuda: col2im(self, kernel_size, dilation, padding, stride)
    grad: {self: "im2col(grad, kernel_size, dilation, padding, stride)"}

  # ---- Normalisation -----------------------------------------------------------------------------

  - func: layer_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True) -> Tensor
    doc: Brings the last dimensions to mean 0 and variance 1, then scales by `weight` and adds `bias`.
    autocast: fp32
    folds_casts: true
    infer: layer_norm(input, normalized_shape, weight, bias)
    kernels:
      cpu: layer_norm(input, normalized_shape, weight, bias, eps)
      cuda: layer_norm(input, normalized_shape, weight, bias, eps)
    grad:
      input, weight, bias: _row_norm_backward(grad, input, normalized_shape, weight, eps, True)

  - func: _row_norm_backward(Tensor grad, Tensor input, int[] normalized_shape, Tensor? weight, float eps, bool subtracts_mean) -> (Tensor, Tensor, Tensor)
    doc: The gradients of `layer_norm` or `rms_norm`. Those of the weight and the bias have a part for each band of rows.
    autocast: none
    infer: row_norm_backward(grad, input, normalized_shape, weight)
    kernels: {cpu: row_norm_backward, cuda: row_norm_backward}

  - func: log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
    doc: The logarithm of the softmax along `dim`, which stays finite where the softmax rounds to 0.
    autocast: set_dtype
    infer: softmax
    kernels: {cpu: "log_softmax(self, dim)", cuda: "log_softmax(self, dim)"}
    grad: {self: "_softmax_backward(grad, result, dim, True)"}

  - func: log_softmax.Dimname(Tensor self, Dimname dim, *, ScalarType? dtype=None) -> Tensor
    doc: The logarithm of the softmax along a named dimension.
    autocast: set_dtype
    composite: log_softmax(self, self.position(dim), dtype)

  - func: native_layer_norm.rows(Tensor input, Tensor? weight, Tensor? bias, int M, int N, float eps) -> (Tensor, Tensor, Tensor)
    doc: The layer norm of `input` read as `M` rows of `N`, with each row's mean and reciprocal standard deviation.
    autocast: fp32
    folds_casts: true
    infer: native_layer_norm(input, weight, bias, M, N)
    kernels:
      cpu: native_layer_norm(input, weight, bias, N, eps)
      cuda: native_layer_norm(input, weight, bias, N, eps)
    grad: _layer_norm_with_statistics(input, weight, bias, M, N, eps)

  - func: _layer_norm_with_statistics(Tensor input, Tensor? weight, Tensor? bias, int M, int N, float eps) -> (Tensor, Tensor, Tensor)
    doc: "`native_layer_norm` from parts that have gradients."
    autocast: none
    let:
      rows: reshape(input, [M, N])
      wide: to(rows, float64)
      gain: ones([N], dtype=input.dtype, device=input.device) if weight is None else flatten(weight)
      shift: zeros_like(gain) if bias is None else flatten(bias)
    composite: >-
      (view(layer_norm(rows, [N], gain, shift, eps), input.shape),
      to(mean(wide, [1]) if N > 0 else sum(wide, [1]), input.dtype),
      to(rsqrt(var(wide, [1], False) + eps), input.dtype))

  - func: rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor
    doc: Divides the last dimensions by their root mean square, then scales by `weight`. `eps` defaults to the precision of float32, or of float64 for float64.
    autocast: fp32
    folds_casts: true
    infer: rms_norm(input, normalized_shape, weight)
    kernels: {cpu: rms_norm, cuda: rms_norm}
    grad:
      input, weight: _rms_norm_backward(grad, input, normalized_shape, weight, eps)

  - func: _rms_norm_backward(Tensor grad, Tensor input, int[] normalized_shape, Tensor? weight, float? eps) -> (Tensor, Tensor)
    doc: The gradients of `rms_norm`.
    autocast: none
    let:
      precision: 2.0 ** -52 if input.dtype == float64 else 2.0 ** -23
      gradients: _row_norm_backward(grad, input, normalized_shape, weight, precision if eps is None else eps, False)
    composite: (gradients[0], gradients[1])

  - func: group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enabled=True) -> Tensor
    doc: Brings each sample's groups of channels to mean 0 and variance 1, then scales and shifts each channel.
    autocast: fp32
    folds_casts: true
    infer: group_norm(input, num_groups, weight, bias)
    kernels:
      cpu: group_norm(input, num_groups, weight, bias, eps)
      cuda: group_norm(input, num_groups, weight, bias, eps)
    grad:
      input, weight, bias: _channel_norm_backward(grad, input, num_groups, weight, eps)

  - func: _channel_norm_backward(Tensor grad, Tensor input, int groups, Tensor? weight, float eps) -> (Tensor, Tensor, Tensor)
    doc: The gradients of `group_norm`, with a part for each image in the last two, or with 0 `groups` those of `batch_norm` in training.
    autocast: none
    infer: channel_norm_backward(grad, input, groups, weight)
    kernels: {cpu: channel_norm_backward, cuda: channel_norm_backward}

  - func: batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? running_mean, Tensor(b!)? running_var, bool training, float momentum, float eps, bool cudnn_enabled) -> Tensor
    doc: Normalises each channel by the running statistics or, in training, by the batch's own, toward which it moves them by `momentum`.
    autocast: none
    # Outside training the statistics are only read, so they may be read-only, as mapped weights are.
    composite: >-
      _batch_norm_by_batch(input, weight, bias, running_mean, running_var, momentum, eps) if training else
      _batch_norm_by_running(input, weight, bias, running_mean, running_var, eps)

  - func: _batch_norm_by_batch(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? running_mean, Tensor(b!)? running_var, float momentum, float eps) -> Tensor
    doc: "`batch_norm` in training."
    autocast: none
    infer: batch_norm(input, weight, bias, running_mean, running_var, True)
    shape: input.shape
    kernels: {cpu: batch_norm_by_batch, cuda: batch_norm_by_batch}
    grad:
      input, weight, bias: _channel_norm_backward(grad, input, 0, weight, eps)

  - func: _batch_norm_by_running(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, float eps) -> Tensor
    doc: "`batch_norm` outside training."
    autocast: none
    infer: batch_norm(input, weight, bias, running_mean, running_var, False)
    shape: input.shape
    kernels: {cpu: batch_norm_by_running, cuda: batch_norm_by_running}
    # With the channels last, the parameters broadcast, and their gradients are summed.
    grad:
      input: transpose(transpose(grad, 1, -1) * _running_scale(grad, weight, running_var, eps), 1, -1)
      weight: >-
        grad if running_mean is None else
        (transpose(input, 1, -1) - to(running_mean, grad.compute_dtype)) *
        _running_scale(grad, None, running_var, eps) * transpose(grad, 1, -1)
      bias: transpose(grad, 1, -1)

  - func: _running_scale(Tensor model, Tensor? weight, Tensor? running_var, float eps) -> Tensor
    doc: What `batch_norm` multiplies each channel by outside training, in the type that `model` is computed in.
    autocast: none
    let:
      inverse_deviation: model if running_var is None else rsqrt(to(running_var, model.compute_dtype) + eps)
    composite: inverse_deviation if weight is None else inverse_deviation * weight

  - func: instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? running_mean, Tensor(b!)? running_var, bool use_input_stats, float momentum, float eps, bool cudnn_enabled) -> Tensor
    doc: Normalises each plane by its own statistics, toward whose means over the batch it moves the running ones by `momentum`, or without `use_input_stats` by the running ones.
    autocast: none
    require:
      - use_input_stats or running_mean is not None
      - use_input_stats or running_var is not None
    composite: >-
      _instance_norm(input, weight, bias, running_mean, running_var, momentum, eps) if use_input_stats else
      _batch_norm_by_running(input, weight, bias, running_mean, running_var, eps)

  - func: _instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? running_mean, Tensor(b!)? running_var, float momentum, float eps) -> Tensor
    doc: "`instance_norm` with `use_input_stats`."
    autocast: none
    infer: instance_norm(input, weight, bias, running_mean, running_var)
    shape: input.shape
    kernels: {cpu: instance_norm, cuda: instance_norm}
    grad:
      input, weight, bias: _channel_norm_backward(grad, input, input.size(1), weight, eps)

  - func: local_response_norm(Tensor input, int size, float alpha=0.0001, float beta=0.75, float k=1.0) -> Tensor
    doc: Divides each element by `(k + alpha * m) ** beta`, where `m` is the mean square of `size` channels around it, and those beyond the ends count as 0.
    autocast: none
    require: [input.ndim >= 3, size > 0]
    # The channels are the rows of an image. An even window gives one row too many.
    let:
      wide: to(view(input, input.shape), input.compute_dtype)
      squares: flatten(square(wide), 2)
      means: >-
        squares if input.numel == 0 else
        slice(avg_pool2d(squares, [size, 1], [1, 1], [size // 2, 0]), 1, 0, input.size(1))
    composite: to(wide / pow(reshape(means, input.shape) * alpha + k, beta), input.dtype)

  - func: renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor
    doc: Scales down each slice along `dim` whose `p`-norm exceeds `maxnorm`.
    autocast: fp32
    require:
      - self.is_floating
      - self.ndim >= 2
      - p > 0
      - maxnorm >= 0
    # The slices that need it most are those whose powers would overflow float32.
    let:
      # An empty tensor may have any number of slices, and needs a norm for none.
      sizes: "[self.size(dim) * min(self.numel, 1)] + [1] * (self.ndim - 1 - dim % self.ndim)"
      slices: view(self, self.shape if self.numel > 0 else [1] * (dim % self.ndim) + sizes)
      norms: norm(flatten(transpose(slices, 0, dim), 1), p, [1], dtype=float64)
      factors: where(norms > maxnorm, maxnorm / (norms + 1e-7), 1.0)
      scaled: contiguous(to(slices * view(to(factors, self.compute_dtype), sizes), self.dtype))
    composite: scaled if self.numel > 0 else clone(view(scaled, self.shape))

  # ---- Losses ------------------------------------------------------------------------------------

  - func: mse_loss(Tensor self, Tensor target, int reduction=1) -> Tensor
    doc: The squared differences.
    autocast: fp32
    pointwise: (self - target) ** 2

  - func: l1_loss(Tensor self, Tensor target, int reduction=1) -> Tensor
    doc: The absolute differences.
    autocast: fp32
    pointwise: abs(self - target)

  - func: smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.0) -> Tensor
    doc: Differences count quadratically up to `beta`, and linearly beyond.
    autocast: fp32
    require: beta >= 0
    let:
      gap: abs(self - target)
    pointwise: where(gap < beta, 0.5 * gap * (gap / beta), gap - 0.5 * beta)

  - func: kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False) -> Tensor
    doc: The Kullback-Leibler divergence of the log-probabilities `self` from `target`.
    autocast: fp32
    require: self.is_floating and target.is_floating
    pointwise: >-
      exp(target) * (target - self) if log_target else
      where(target == 0, 0, target * log(target)) - target * self

  - func: poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, int reduction) -> Tensor
    doc: The negative log-likelihood of the counts `target`. `full` adds Stirling's estimate of `log(target!)`.
    autocast: fp32
    dtypes: numeric
    let:
      loss: exp(input) - target * input if log_input else input - target * log(input + eps)
      stirling: (target + 0.5) * log(target) - target + 0.5 * log(2 * pi)
    pointwise: loss + where(target > 1, stirling, 0) if full else loss

  - func: soft_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor
    doc: "`log(1 + exp(-target * self))`, without overflow."
    autocast: fp32
    let:
      margin: target * self
    pointwise: log1pexp(-margin)

  - func: hinge_embedding_loss(Tensor self, Tensor target, float margin=1.0, int reduction=1) -> Tensor
    doc: "`self` where `target` is 1, and what it lacks of `margin` where `target` is -1."
    autocast: fp32
    pointwise: where(target != 1, clamp(margin - self, 0), 0) + where(target != -1, self, 0)

  - func: margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, int reduction=1) -> Tensor
    doc: By how much the input that `target` (1 or -1) ranks first fails to lead by `margin`.
    autocast: fp32
    dtypes: numeric
    require: input1.ndim == input2.ndim == target.ndim
    pointwise: clamp(margin - target * (input1 - input2), 0)

  - func: triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, float p=2.0, float eps=1e-06, bool swap=False, int reduction=1) -> Tensor
    doc: By how much `positive` fails to be nearer to `anchor` than `negative` is, by `margin`.
    autocast: fp32
    require: anchor.ndim == positive.ndim == negative.ndim
    let:
      result: promote_types(anchor.dtype, promote_types(positive.dtype, negative.dtype))
      wide: promote_types(result, float32)
      anchors: _distinct_samples(anchor)
      positives: _distinct_samples(positive)
      negatives: _distinct_samples(negative)
      near: _distance(anchors, positives, p, eps, [-1], dtype=wide)
      direct: _distance(anchors, negatives, p, eps, [-1], dtype=wide)
      far: minimum(direct, _distance(positives, negatives, p, eps, [-1], dtype=wide)) if swap else direct
      first: ones([1] * near.ndim, device=near.device)
      loss: margin_ranking_loss(far, near, first, margin, reduction)
    composite: to(_loss_of_all_samples(loss, anchor, positive, negative, reduction), result)

  - func: cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, int reduction=1) -> Tensor
    doc: One minus the cosine where `target` is 1, and its excess over `margin` where `target` is -1.
    autocast: fp32
    require:
      - target.ndim <= 1
      - input1.ndim == input2.ndim == target.ndim + 1
    let:
      result: promote_types(input1.dtype, input2.dtype)
      cosine: _smoothed_cosine(_distinct_samples(input1), _distinct_samples(input2), dtype=promote_types(result, float32))
      loss: _cosine_hinge(cosine, target, margin, reduction)
    composite: to(_loss_of_all_samples(loss, input1, input2, unsqueeze(target, -1), reduction), result)

  - func: _distinct_samples(Tensor(a) self) -> Tensor(a)
    doc: Samples with their features in the last dimension, or only the first if they have none and so are all alike.
    autocast: none
    dtypes: all
    kernels: {any: distinct_samples}

  - func: _loss_of_all_samples(Tensor(a) loss, Tensor first, Tensor second, Tensor third, int reduction) -> Tensor(a)
    doc: The loss of three tensors of samples, from that of their `_distinct_samples`.
    autocast: none
    kernels: {any: loss_of_all_samples}

  - func: _smoothed_cosine(Tensor x1, Tensor x2, int dim=-1, *, ScalarType dtype) -> Tensor
    doc: The cosines that `cosine_embedding_loss` judges.
    autocast: none
    reduce: sum(x1 * x2) / sqrt((sum(x1 ** 2) + 1e-12) * (sum(x2 ** 2) + 1e-12))

  - func: _cosine_hinge(Tensor cosine, Tensor target, float margin, int reduction) -> Tensor
    doc: The judgement of `cosine_embedding_loss`.
    autocast: none
    pointwise: where(target == 1, 1 - cosine, where(target == -1, clamp(cosine - margin, 0), 0))

  - func: binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, int reduction=1) -> Tensor
    doc: The cross entropy between `sigmoid(self)` and `target`, without overflow for any logit.
    autocast: fp32
    require: self.shape == target.shape
    # -log(sigmoid(x)) and -log(1 - sigmoid(x)) share their tail, and neither cancels in this form.
    let:
      tail: log1pexp(-abs(self))
      positive: target * where(self < 0, tail - self, tail)
      negative: (1 - target) * where(self < 0, tail, tail + self)
      loss: negative + (positive if pos_weight is None else pos_weight * positive)
    pointwise: loss if weight is None else weight * loss
    grad:
      self: >-
        (grad if weight is None else grad * weight) *
        (sigmoid(self) - target if pos_weight is None else (1 - target) * sigmoid(self) - pos_weight * target * sigmoid(-self))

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
    grad:
      self: (grad if weight is None else grad * weight) * (self - target) / maximum((1 - self) * self, 1e-12)

  - func: nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100) -> Tensor
    doc: Minus the log-probability of each row's `target` class, times that class's `weight`. The mean divides by the sum of those weights.
    autocast: fp32
    folds_casts: true
    infer: nll_loss(self, target, weight, reduction)
    kernels: {cpu: nll_loss, cuda: nll_loss}
    grad: &nll_grad {self: "_nll_loss_backward(grad, self.shape, target, weight, reduction, ignore_index)"}

  - func: nll_loss2d(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100) -> Tensor
    doc: The `nll_loss` of each pixel of a batch of images.
    autocast: fp32
    folds_casts: true
    infer: nll_loss2d(self, target, weight, reduction)
    kernels: {cpu: nll_loss, cuda: nll_loss}
    grad: *nll_grad

  - func: _nll_loss_nd(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100) -> Tensor
    doc: The `nll_loss` at any rank, with the classes in dimension 1.
    autocast: fp32
    folds_casts: true
    infer: nll_loss_nd(self, target, weight, reduction)
    kernels: {cpu: nll_loss, cuda: nll_loss}
    grad: *nll_grad

  - func: _nll_loss_backward(Tensor grad, int[] size, Tensor target, Tensor? weight, int reduction, int ignore_index) -> Tensor
    doc: The gradient of `nll_loss` for log-probabilities of `size`.
    autocast: none
    kernels: {any: nll_loss_backward}

  - func: cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100, float label_smoothing=0.0) -> Tensor
    doc: The cross entropy between the logits `self` and `target`, which holds class indices or class probabilities.
    autocast: fp32
    require: 0 <= label_smoothing <= 1
    kernels: {any: cross_entropy_loss}

  - func: _softmax_nll(Tensor self, Tensor target, Tensor? weight, int reduction, int ignore_index) -> (Tensor, Tensor)
    doc: The `nll_loss` of the `log_softmax`, and that too, from which one pass gives the gradient.
    autocast: none
    kernels: {any: softmax_nll}
    grad: {self: "_softmax_nll_backward(grad[0], result[1], target, weight, reduction, ignore_index)"}

  - func: _softmax_nll_backward(Tensor grad, Tensor log_probs, Tensor target, Tensor? weight, int reduction, int ignore_index) -> Tensor
    doc: The gradient of `_softmax_nll`.
    autocast: none
    kernels: {any: softmax_nll_backward}

  - func: _logit_slopes(Tensor log_probs, Tensor classes, Tensor labels, Tensor slopes) -> Tensor
    doc: The gradients of logits, from those of the log-probabilities of their labels.
    autocast: none
    in_place: false
    pointwise: (where(classes == labels, 1, 0) - exp(log_probs)) * slopes
    grad: none

  - func: _cross_entropy(Tensor log_probs, Tensor target, Tensor weight, float scale, float base, int dim) -> Tensor
    doc: The cross entropies along `dim` with the probabilities `target * scale + base`. A class of probability 0 adds nothing.
    autocast: none
    let: {q: target * scale + base}
    reduce: sum(where((q == 0) & isinf(log_probs), 0, -q * log_probs * weight))

  - func: multi_margin_loss(Tensor self, Tensor target, Scalar p=1, Scalar margin=1, Tensor? weight=None, int reduction=1) -> Tensor
    doc: By how much each row's `target` class fails to beat the others by `margin`, to the power `p`, over the number of classes.
    autocast: fp32
    folds_casts: true
    infer: multi_margin_loss(self, target, p, weight, reduction)
    kernels: {cpu: multi_margin_loss, cuda: multi_margin_loss}
    grad: {self: "_multi_margin_loss_backward(grad, self, target, p, margin, weight, reduction)"}

  - func: _multi_margin_loss_backward(Tensor grad, Tensor self, Tensor target, Scalar p, Scalar margin, Tensor? weight, int reduction) -> Tensor
    doc: The gradient of `multi_margin_loss`.
    autocast: none
    kernels: {any: multi_margin_loss_backward}

  - func: multilabel_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor
    doc: By how much the classes that `target` lists before its first -1 fail to beat the others by 1, over the number of classes.
    autocast: fp32
    folds_casts: true
    infer: multilabel_margin_loss
    kernels: {cpu: multilabel_margin_loss, cuda: multilabel_margin_loss}
    grad: {self: "_multilabel_margin_loss_backward(grad, self, target, reduction)"}

  - func: _multilabel_margin_loss_backward(Tensor grad, Tensor self, Tensor target, int reduction) -> Tensor
    doc: The gradient of `multilabel_margin_loss`.
    autocast: none
    kernels: {any: multilabel_margin_loss_backward}

  - func: _count_close_rivals(Tensor score, Tensor rival, Tensor count, int[] dim) -> Tensor
    doc: The sums over `dim` of `count` where `score` fails to beat `rival` by 1.
    autocast: none
    reduce: sum(where(rival - score + 1 > 0, count, 0))
    grad: none

  - func: ctc_loss.IntList(Tensor log_probs, Tensor targets, int[] input_lengths, int[] target_lengths, int blank=0, int reduction=1, bool zero_infinity=False) -> Tensor
    doc: Minus the log-probability that the frames of `log_probs`, which is [frames, batch, classes] or has no batch, spell each target once repeats and blanks are dropped. `targets` has a padded row for each, or holds them end to end. The mean first divides each loss by its target's length.
    autocast: none
    shape: &ctc_shape "[log_probs.size(1)] if reduction == 0 and log_probs.ndim == 3 else []"
    kernels: {any: ctc_loss_of_lists}

  - func: ctc_loss.Tensor(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank=0, int reduction=1, bool zero_infinity=False) -> Tensor
    doc: The same with the lengths in tensors, on the device of `log_probs` or on the CPU.
    autocast: none
    shape: *ctc_shape
    kernels: {any: ctc_loss}

  - func: _ctc_losses(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank) -> Tensor
    doc: The `ctc_loss` of each sequence, in float64.
    autocast: none
    dtypes: [float32, float64]
    infer: ctc_losses
    kernels: {cpu: ctc_losses, cuda: ctc_losses}
    grad: {log_probs: "_ctc_losses_backward(grad, result, log_probs, targets, input_lengths, target_lengths, blank)"}

  - func: _ctc_losses_backward(Tensor grad, Tensor losses, Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank) -> Tensor
    doc: The gradient of `_ctc_losses`. That of a loss which is not finite is NaN, unless its `grad` is 0.
    autocast: none
    infer: ctc_losses_backward
    kernels: {cpu: ctc_losses_backward, cuda: ctc_losses_backward}

  # ---- 8-bit -------------------------------------------------------------------------------------

  - func: quantize(Tensor input, Tensor scale, Tensor? zero_point=None, int axis=1) -> Tensor
    doc: "`round(input / scale) + zero_point`, saturated to the dtype of `zero_point`, or to uint8. Each of the two has one element, or one for each index along `axis`. It is ONNX's QuantizeLinear."
    autocast: none
    dtypes: [float16, bfloat16, float32]
    runs_when_empty: true
    infer: quantize
    shape: input.shape
    kernels: {cpu: quantize, cuda: quantize}
    grad: none

  - func: dequantize(Tensor input, Tensor scale, Tensor? zero_point=None, int axis=1) -> Tensor
    doc: "`(input - zero_point) * scale` in float32. It is ONNX's DequantizeLinear."
    autocast: none
    dtypes: [uint8, int8]
    runs_when_empty: true
    infer: dequantize
    shape: input.shape
    kernels: {cpu: dequantize, cuda: dequantize}
    grad: none

  - func: quantized_linear(Tensor input, Tensor input_scale, Tensor input_zero_point, Tensor weight, Tensor weight_scale, Tensor weight_zero_point, Tensor output_scale, Tensor output_zero_point, Tensor? bias=None) -> Tensor
    doc: "`linear` in 8 bits, with an int32 `bias` whose scale is `input_scale * weight_scale`. The weight may have a scale and a zero point for each row. It is ONNX's QLinearMatMul with the transpose of `weight`."
    autocast: none
    dtypes: [uint8, int8]
    runs_when_empty: true
    infer: quantized_linear
    shape: input.shape[:-1] + weight.shape[:1]
    kernels: {cpu: quantized_linear, cuda: quantized_linear}

  - func: quantized_conv2d(Tensor input, Tensor input_scale, Tensor input_zero_point, Tensor weight, Tensor weight_scale, Tensor weight_zero_point, Tensor output_scale, Tensor output_zero_point, Tensor? bias=None, int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1) -> Tensor
    doc: "`conv2d` in 8 bits, with the arguments of `quantized_linear`. The padding holds `input_zero_point`. It is ONNX's QLinearConv."
    autocast: none
    dtypes: [uint8, int8]
    runs_when_empty: true
    infer: quantized_conv2d
    shape: >-
      input.shape[:-3] + [weight.shape[0],
      (input.shape[-2] + 2 * padding[0] - dilation[0] * (weight.shape[2] - 1) - 1) // stride[0] + 1,
      (input.shape[-1] + 2 * padding[-1] - dilation[-1] * (weight.shape[3] - 1) - 1) // stride[-1] + 1]
    kernels: {cpu: quantized_conv2d, cuda: quantized_conv2d}

  - func: quantized_max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor
    doc: "`max_pool2d` in 8 bits. The result has the scale and the zero point of `self`, so it takes none."
    autocast: none
    dtypes: [uint8, int8]
    composite: max_pool2d(self, kernel_size, stride, padding, dilation, ceil_mode)
    grad: none

  - func: quantized_avg_pool2d(Tensor self, Tensor scale, Tensor zero_point, Tensor output_scale, Tensor output_zero_point, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True) -> Tensor
    doc: "`avg_pool2d` of the values that `self` stands for, quantized again. Scales and zero points may be for each channel. It is ONNX Runtime's QLinearAveragePool."
    autocast: none
    dtypes: [uint8, int8]
    let:
      means: avg_pool2d(dequantize(self, scale, zero_point, -3), kernel_size, stride, padding, ceil_mode, count_include_pad)
    composite: _quantize_output(means, output_scale, output_zero_point)

  - func: _quantize_output(Tensor input, Tensor output_scale, Tensor output_zero_point) -> Tensor
    doc: "`quantize` along the channels of images, under the names that its caller's errors need."
    autocast: none
    dtypes: [float32]
    runs_when_empty: true
    infer: quantize_output
    shape: input.shape
    kernels: {cpu: quantize_output, cuda: quantize_output}
    grad: none

  # ---- Training ----------------------------------------------------------------------------------

  - func: sgd_step_(Tensor(a!) self, Tensor gradient, Tensor(b!)? velocity, *, float lr, float momentum=0.0, float weight_decay=0.0, bool nesterov=False) -> Tensor(a!)
    doc: One step of gradient descent, in one pass. `velocity` starts as zeros, and may be None without `momentum`.
    autocast: none
    require: [lr >= 0, momentum >= 0, weight_decay >= 0, momentum == 0 or velocity is not None]
    infer: sgd_step(self, gradient, velocity)
    kernels: {cpu: sgd_step, cuda: sgd_step}

  - func: adamw_step_(Tensor(a!) self, Tensor gradient, Tensor(b!) exp_avg, Tensor(c!) exp_avg_sq, int step, *, float lr=0.001, float beta1=0.9, float beta2=0.999, float eps=1e-08, float weight_decay=0.01) -> Tensor(a!)
    doc: One step of AdamW, in one pass. The two averages start as zeros, and `step` counts from 1.
    autocast: none
    require: [step >= 1, lr >= 0, 0 <= beta1 < 1, 0 <= beta2 < 1, eps >= 0, weight_decay >= 0]
    infer: adamw_step(self, gradient, exp_avg, exp_avg_sq)
    kernels: {cpu: adamw_step, cuda: adamw_step}

  - func: unscale_(Tensor(a!) self, float scale, Tensor(b!) found_non_finite) -> Tensor(a!)
    doc: Multiplies by the reciprocal of `scale`, and in the same pass sets a 0-d bool if it meets an infinity or a NaN.
    autocast: none
    require: 0 < scale < inf
    infer: unscale(found_non_finite)
    kernels: {cpu: unscale, cuda: unscale}
