# Faults that only the CUDA kernels have. test_testing_cuda.py says what must be found.
version: 1
namespace: planted_cuda
ops:
  - func: twice(Tensor x) -> Tensor
    <<: &twice
      autocast: none
      dtypes: [float32]
      shape: x.shape
    kernels: {cpu: twice, cuda: twice}
    grad: {x: twice(grad)}

  - func: only_on_cuda(Tensor x) -> Tensor
    <<: *twice
    kernels: {cuda: twice}
    test: {reference: x + x}

  - func: only_on_cpu(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: twice}

  - func: calls_only_on_cpu(Tensor x) -> Tensor
    autocast: none
    dtypes: [float32]
    composite: only_on_cpu(x)

  - func: other_values(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: twice, cuda: other_values}

  - func: ignores_strides(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: twice, cuda: ignores_strides}

  - func: writes_past_the_end(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: twice, cuda: writes_past_the_end}

  - func: other_gradient(Tensor x) -> Tensor
    <<: *twice
    kernels: {cpu: twice, cuda: twice}
    grad: {x: other_values(grad)}
