cuda_kernel_sources += files(
  'arange.cu',
  'gather.cu',
  'repeat.cu',
  'reverse.cu',
  'scatter.cu',
  'triangle.cu',
)
