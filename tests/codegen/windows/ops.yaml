# A user's pooling ops.
version: 1
namespace: pools
ops:
  - func: spread(Tensor x, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor
    autocast: fp32
    window: amax(x) - amin(x) + sum(x)

  - func: weighted(Tensor x, Tensor w, int[3] kernel_size, int[3] stride=[], int[3] padding=0) -> Tensor
    autocast: none
    require: w != 0
    window: sum(x * w) / sum(abs(w))

  - func: average(Tensor x, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False, bool count_include_pad=False) -> Tensor
    autocast: none
    dtypes: numeric
    window: mean(x)

  - func: share_above(Tensor x, float level, int[1] kernel_size) -> Tensor
    autocast: none
    window: mean(x > level)
