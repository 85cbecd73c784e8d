# Ops with one fault each, after some that have none. test_testing.py says what must be found.
version: 1
namespace: planted
ops:
  - func: twice(Tensor x) -> Tensor
    <<: &twice
      autocast: none
      dtypes: [float32, float64]
      shape: x.shape
      kernels: {cpu: twice}
    grad: {x: 2 * grad}
    test: {reference: x + x}

  - func: pick(Tensor table, Tensor rows, float scale=1.0) -> Tensor
    autocast: none
    require: table.ndim == 2 and table.shape[1] == 16 and rows.ndim == 1
    shape: "[rows.shape[0], 16]"
    kernels: {cpu: pick}
    test:
      samples:
        - pick(randn([9, 16]), randint(0, 9, [4]))
        - pick(uniform(1, 5, [3, 16]), tensor([2, 2, 0]), scale=0.5)
      reference: index_select(table, 0, rows) * scale

  - func: rough_twice(Tensor x) -> Tensor
    <<: *twice
    test: {reference: x * 2.001, tolerance: 0.001}

  - func: noisy(Tensor x) -> Tensor
    autocast: none
    composite: x + rand(x.shape, dtype=x.dtype, device=x.device)

  - func: picky(Tensor x) -> Tensor
    <<: *twice
    require: x.numel == 1234

  - func: ignores_strides(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: ignores_strides}

  - func: ignores_row_stride(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: ignores_row_stride}

  - func: writes_past_the_end(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: writes_past_the_end}

  - func: writes_before_the_start(Tensor(a!) x) -> ()
    autocast: none
    dtypes: [float32]
    kernels: {cpu: writes_before_the_start}

  - func: reads_past_the_end(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: reads_past_the_end}

  - func: skips_an_element(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: skips_an_element}

  - func: skips_when_large(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: skips_when_large}

  - func: skips_in_its_own_result(Tensor x) -> Tensor
    autocast: none
    kernels: {any: skips_in_its_own_result}

  - func: accumulates(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: accumulates}

  - func: wanders(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: wanders}

  - func: changes_its_input(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: changes_its_input}

  - func: short_rule(Tensor x) -> Tensor
    <<: *twice
    shape: "[x.numel // 2]"

  - func: swapped_rule(Tensor x) -> Tensor
    autocast: none
    dtypes: [float32]
    infer: swapped
    kernels: {cpu: twice}
    test: {reference: x + x}

  - func: misstated_shape(Tensor x) -> Tensor
    <<: *twice
    infer: same
    shape: "[x.numel]"

  - func: differs_on_meta(Tensor x) -> Tensor
    autocast: none
    kernels: {any: differs_on_meta}

  - func: wrong_gradient(Tensor x) -> Tensor
    <<: *twice
    grad: {x: 2.01 * grad}

  - func: wrong_gradient_in_float32(Tensor x, Tensor y) -> Tensor
    autocast: none
    dtypes: [float32]
    pointwise: relu(x) * y
    grad: {y: grad * x}

  - func: wrong_parts(Tensor x) -> Tensor
    <<: *twice
    grad: x * 3

  - func: wrong_values(Tensor x) -> Tensor
    <<: *twice
    test: {reference: x * 2.001}

  - func: claims_float16(Tensor x) -> Tensor
    <<: *twice
    dtypes: [float16, float32, float64]

  - func: wrong_in_float32(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: wrong_in_float32}

  - func: unwritten_when_empty(Tensor x) -> Tensor
    <<: *twice
    shape: "[]"
    kernels: {cpu: unwritten_when_empty}

  - func: needs_aligned_out(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: needs_aligned_out}

  - func: does_not_fold(Tensor x) -> Tensor
    <<: *twice
    autocast: fp32
    folds_casts: true

  - func: refuses_its_sample(Tensor x) -> Tensor
    <<: *twice
    require: x.ndim == 1
    test:
      samples: refuses_its_sample(randn([2, 3]))

  - func: crashes(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: crashes}

  - func: exits(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: exits}

  - func: hangs(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: hangs}
