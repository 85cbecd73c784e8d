kernel_sources += files(
  'backward_loops.cpp',
  'channel_backward.cpp',
  'channel_loops.cpp',
  'channel_norm.cpp',
  'layer_norm.cpp',
  'layer_norm_loops.cpp',
  'moments.cpp',
  'row_backward.cpp',
  'softmax.cpp',
  'softmax_columns.cpp',
  'softmax_loops.cpp',
)
