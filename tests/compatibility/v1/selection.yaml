version: 1
dtypes: [float32, bfloat16, integer]
gradients: true
ops:
  - linear
  - softmax
  - add.Tensor
  - cat.
